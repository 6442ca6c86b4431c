"""The paper's method: weight training rows by how rare their inputs are."""
