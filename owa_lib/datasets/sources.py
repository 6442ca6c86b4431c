"""The real data sets: where each comes from, how to know it, and whom to credit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _readers

UCI_URL = "https://archive.ics.uci.edu/static/public/"
UCI_CREDIT = "From the UCI Machine Learning Repository, CC BY 4.0."
CENSUS_URL = (
    "https://raw.githubusercontent.com/dssg/aequitas/"
    "4dc71c69cdf15f3dfa53638665d722f5f1763bad/datasets/FolkTables/"
)
CENSUS_CREDIT = (
    "A task of Ding, Hardt, Miller and Schmidt ('Retiring Adult', NeurIPS 2021), from the US "
    "Census Bureau's public American Community Survey, in the copy that the Aequitas project "
    "publishes (MIT licence)."
)
CENSUS_GROUPS = (
    "Groups: race, with the four smallest census codes pooled as 'Indigenous', and sex. Both are "
    "also among the features, as RAC1P (the census code less one) and SEX."
)


@dataclass(frozen=True)
class Source:
    """Where a data set comes from, and how to know and read it."""

    url: str  # of a zip that holds the files, of the one file itself, or of their folder/
    checksums: dict[str, str]
    read: Callable[..., dict[str, Any]]
    description: str
    credit: str
    inner_archive: str | None = None
    needs: str | None = None  # a package that `read` needs, and the library does not


UCI = {
    "istanbul": Source(
        UCI_URL + "247/istanbul+stock+exchange.zip",
        {"data_akbilgic.xlsx": "33c37ef4987ccda3ba43f2e8e3c61c1851830bde7dc7bd085dd3590e1883cf6d"},
        _readers.istanbul,
        "Istanbul Stock Exchange (Akbilgic 2013, doi:10.24432/C54P4J). Daily returns of seven "
        "other indices. Positive: the Istanbul return in US dollars is above its median.",
        UCI_CREDIT,
    ),
    "credit_approval": Source(
        UCI_URL + "27/credit+approval.zip",
        {"crx.data": "fff49bc186cbddb3ace7371d40d9fbbb3af4f126019c13ff3f562249b1454f4d"},
        _readers.credit_approval,
        "Credit Approval (Quinlan 1987, doi:10.24432/C5FS30). The complete rows of 690 credit "
        "card applications, with names and values masked. Positive: the class '+'.",
        UCI_CREDIT,
    ),
    "vertebral_column": Source(
        UCI_URL + "212/vertebral+column.zip",
        {"column_2C_weka.arff": "2a9b58f5ff0d13843c17a2e6dcabd1866904fc6bc975d40f860fce3d2ec085da"},
        _readers.vertebral_column,
        "Vertebral Column (Barreto and Neto, doi:10.24432/C5K89B). Six measurements of the pelvis "
        "and the lumbar spine. Positive: abnormal.",
        UCI_CREDIT,
    ),
    "adult": Source(
        UCI_URL + "2/adult.zip",
        {
            "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
            "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
        },
        _readers.adult,
        "Adult (Becker and Kohavi 1996, doi:10.24432/C5XW20). The complete rows of a census "
        "extract, less the survey weight. Positive: income above 50,000 dollars. Groups: sex "
        "and race.",
        UCI_CREDIT,
    ),
    "german_credit": Source(
        UCI_URL + "144/statlog+german+credit+data.zip",
        {"german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871"},
        _readers.german_credit,
        "Statlog German Credit (Hofmann 1994, doi:10.24432/C5NC77). Positive: good credit. "
        "Groups: age up to 25, or over.",
        UCI_CREDIT,
    ),
    "bank_marketing": Source(
        UCI_URL + "222/bank+marketing.zip",
        {"bank-full.csv": "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d"},
        _readers.bank_marketing,
        "Bank Marketing (Moro, Rita and Cortez 2014, doi:10.24432/C5K306). Positive: the client "
        "subscribed. Groups: age 25 to 60, or outside it. The column 'duration' is known only "
        "after the call, so it cannot help to choose whom to ring.",
        UCI_CREDIT,
        inner_archive="bank.zip",
    ),
}
CENSUS = {
    "acs_income": Source(
        CENSUS_URL + "ACSIncome.test.parquet",
        {
            "ACSIncome.test.parquet": (
                "050a84d27232b70c14992ce996c9cd04fa1c6eccc8e1394760b6de3e01de9fc5"
            )
        },
        _readers.acs_income,
        "ACS Income. Positive: income above 50,000 dollars. Occupation (OCCP) and place of birth "
        f"(POBP) are codes, left as numbers since near codes mean like things. {CENSUS_GROUPS}",
        CENSUS_CREDIT,
        needs="pyarrow",
    ),
    "acs_public_coverage": Source(
        CENSUS_URL + "ACSPublicCoverage.test.parquet",
        {
            "ACSPublicCoverage.test.parquet": (
                "f2f1baaf49673cd31d031633a709a97d8884bef8e92dbb4c9b346ddc95e1daab"
            )
        },
        _readers.acs_public_coverage,
        "ACS Public Coverage. Positive: covered by public health insurance. 18% of the rows are "
        f"copies of another row. {CENSUS_GROUPS}",
        CENSUS_CREDIT,
        needs="pyarrow",
    ),
}
IMAGES = {
    "fashion_mnist": Source(
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train-images-idx3-ubyte.gz": (
                "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"
            ),
            "train-labels-idx1-ubyte.gz": (
                "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"
            ),
        },
        _readers.fashion_mnist,
        "Fashion-MNIST. The 60,000 training images of garments, in ten classes, with 28 × 28 "
        "pixels from 0 for black to 255 for white.",
        "By Xiao, Rasul and Vollgraf (2017, arXiv:1708.07747), MIT licence.",
    ),
}
SOURCES = UCI | CENSUS | IMAGES
UCI_NAMES, NAMES = tuple(UCI), tuple(SOURCES)
