import matplotlib.pyplot as plt
import numpy as np
import pytest

from sksubrec.plot import RelevanceDisplay, SubcategoryDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_region_shown_as_most_relevant_is_on_the_load(cart_model, carts):
    photo, load = carts.test.data[0].image, carts.test.parts[0]["load"]
    display = RelevanceDisplay.from_estimator(cart_model, photo, n_regions=2)
    assert display.axes_[0].get_title() == carts.test.target[0]
    lit = [(ax.images[0].get_array() == photo).all(axis=2) for ax in display.axes_[2:]]
    assert load[lit[0]].mean() > 0.9
    assert load[lit[2]].mean() < 0.1
    relevances = display.explanation.region_relevances
    assert relevances[display.most_relevant_[0]] == relevances.max()
    assert relevances[display.least_relevant_].max() < relevances[display.most_relevant_].min()


def test_more_regions_may_be_asked_for_than_there_are(small, scenes):
    display = RelevanceDisplay.from_estimator(small, scenes.X_test[0], n_regions=20)
    drawn = sum(len(ax.images) for ax in display.axes_[2:])
    assert drawn == len({*display.most_relevant_, *display.least_relevant_}) < 40


def test_a_telling_subcategory_shows_loads_of_one_class(cart_model, carts):
    X, y = carts.test.data, carts.test.target
    sharing, relevances = cart_model["encode"].sharing_, cart_model["classify"].relevances_
    subcategory = (relevances[1] * sharing[1]).argmax()
    display = SubcategoryDisplay.from_estimator(
        cart_model, X, y, subcategory=subcategory, n_members=3
    )
    assert [ax.get_title().split(":")[0] for ax in display.axes_[:3]] == ["heart"] * 3
    for photo, mask in zip(display.photos, display.masks, strict=True):
        (index,) = (i for i, sample in enumerate(X) if np.array_equal(sample.image, photo))
        assert X[index].mask[mask].mean() > 0.9
        assert carts.test.parts[index]["load"][mask].mean() > 0.2
    bars = display.axes_[-1]
    assert bars.get_yticklabels()[0].get_text() == "heart"
    widths = [container[0].get_width() for container in bars.containers]
    assert widths == pytest.approx([sharing[1, subcategory], relevances[1, subcategory]])


def test_class_names_stay_text(make_small, scenes):
    y = np.char.add(scenes.y, r" $\nosuch$")
    model = make_small().fit(scenes.X, y)
    for display in (
        RelevanceDisplay.from_estimator(model, scenes.X[0], label=y[1]),
        SubcategoryDisplay.from_estimator(model, scenes.X[:2], y[:2], subcategory=0),
    ):
        display.figure_.canvas.draw()
        assert r"$\nosuch$" in display.axes_[0].get_title()


def test_mistakes_are_named(small, scenes):
    with pytest.raises(ValueError, match="subcategory"):
        SubcategoryDisplay.from_estimator(small, scenes.X, subcategory=1000)
    with pytest.raises(ValueError, match="4 axes"):
        RelevanceDisplay.from_estimator(small, scenes.X[0], ax=plt.gca())
