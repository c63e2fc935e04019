import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sksubrec import MaskPooler


def pool(records, **params):
    return MaskPooler(**params).fit_transform(records)


def test_both_regions_are_the_mask_and_the_photo_side_by_side(inputs):
    records = inputs["classify"].test
    mask, photo, both = (pool(records, region=region) for region in ("mask", "photo", "both"))
    assert_array_equal(both, np.hstack([mask, photo]))
    assert (len(both), both.dtype) == (len(records), np.float32)


@pytest.mark.parametrize(("given", "region"), [("classify", "mask"), ("regress", "photo")])
def test_automatic_region_is_the_mask_if_there_is_one(inputs, given, region):
    assert_array_equal(pool(inputs[given].test), pool(inputs[given].test, region=region))


def test_outline_adds_columns_after_the_codes(inputs):
    codes, full = (pool(inputs["classify"].test, outline=outline) for outline in (False, True))
    assert full.shape[1] > codes.shape[1]
    assert_array_equal(full[:, : codes.shape[1]], codes)


def test_pandas_output_has_a_distinct_name_for_each_column(inputs):
    records = inputs["classify"].test
    pooler = MaskPooler().set_output(transform="pandas")
    table = pooler.fit_transform(records)
    assert table.columns.nunique() == pooler.n_features_out_
    assert_array_equal(table, pool(records))
