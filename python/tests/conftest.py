from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def customers():
    return pd.read_csv(ROOT / "examples/data/customers.csv")
