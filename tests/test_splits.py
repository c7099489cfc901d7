import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rockutils import InputError, load_collection, with_groups
from rockutils.data.foldfile import read_folds, write_folds
from rockutils.data.splits import (
    holdout,
    inner_folds,
    make_folds,
    set_aside,
)


def toy(sizes):
    """Make a table from each class's list of group sizes."""
    rows = [
        (f"c{label}", 100 * label + group)
        for label, groups in enumerate(sizes)
        for group, size in enumerate(groups)
        for _ in range(size)
    ]
    return pd.DataFrame(rows, columns=["label", "group"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(1, 30), min_size=2, max_size=9), min_size=2, max_size=5))
def test_groups_stay_whole_and_every_class_can_be_learnt(sizes):
    table = toy(sizes)
    (fold,) = make_folds(table)
    assert (pd.Series(fold).groupby(table["group"]).nunique() == 1).all()
    assert (pd.Series(fold).groupby(table["label"]).nunique() > 1).all()
    parts = [part for part in holdout(table) if part is not None]
    assert sum(part["group"].nunique() for part in parts) == table["group"].nunique()
    assert set(parts[0]["label"]) == set(table["label"])


def test_the_papers_split_is_70_10_20():
    assert [len(part) for part in holdout(toy([[1] * 100] * 5))] == [350, 50, 100]


@pytest.mark.parametrize("seed", range(4))
def test_a_group_that_is_most_of_its_class_is_learnt_from(seed):
    train, validation = set_aside(toy([[902, 74, 14, 10], [148, 145, 74, 72, 72, 72]]), seed)
    assert 0 in set(train["group"]) and set(validation["label"]) == {"c0", "c1"}


@pytest.mark.parametrize(("groups", "folds"), [(1, 0), (2, 2), (4, 4), (9, 5)])
def test_inner_folds_follow_the_smallest_class(groups, folds):
    table = toy([[3] * groups, [3] * 12])
    assert len(inner_folds(table["label"].to_numpy(), table["group"].to_numpy())) == folds


def test_without_two_classes_to_test_there_are_no_folds(table):
    lone = table[(table["label"] == "igneous") | table["specimen"].isin(["S1", "S2"])]
    with pytest.raises(InputError, match="Only one specimen in class metamorphic, sedimentary"):
        make_folds(lone)


def test_without_ids_the_split_is_by_field(table):
    grouped = with_groups(table.assign(specimen=None))
    assert grouped.attrs["split_by"] == "field"
    crossed = grouped[grouped["light"] == "XPL"]
    assert (crossed["group"].groupby(table["specimen"]).nunique() == 1).all()
    assert (table["specimen"].groupby(grouped["group"]).nunique() == 1).all()


def test_a_copy_under_another_specimen_joins_the_two(folder):
    shutil.copy(folder / "igneous/S0/PPL_0.png", folder / "igneous/S3/copy.png")
    table = with_groups(load_collection(folder))
    assert table[table["specimen"].isin(["S0", "S3"])]["group"].nunique() == 1


def test_a_coarser_column_is_held_out_whole(table):
    table["hand_sample"] = table["specimen"].str[1:].astype(int) // 6
    assert with_groups(table, "Hand sample")["group"].nunique() == 2
    with pytest.raises(InputError, match="no column 'well'"):
        with_groups(table, "well")


def test_folds_are_saved_and_read_in_any_order(table, tmp_path):
    folds = make_folds(table, repeats=2)
    write_folds(folds, table, tmp_path / "folds.csv")
    np.testing.assert_array_equal(read_folds(tmp_path / "folds.csv", table[::-1]), folds[:, ::-1])


def test_folds_that_leak_or_lack_a_specimen_are_refused(table, tmp_path):
    write_folds(make_folds(with_groups(table, "image")), table, path := tmp_path / "folds.csv")
    with pytest.raises(InputError, match="would leak"):
        read_folds(path, table)
    path.write_text("specimen,repeat,fold\nS0,0,0\nS1,0,1\n")
    with pytest.raises(InputError, match="lacks specimen S3"):
        read_folds(path, table)


def test_the_nanjing_part_is_split_by_section_number(real):
    real("nanjing")
    table = with_groups(load_collection("nanjing"))
    assert (make_folds(table)[0] + 1 == table["specimen"].str[-1].astype(int)).all()
