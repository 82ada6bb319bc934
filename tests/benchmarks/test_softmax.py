from benchmarks.quality.softmax import Example, SoftmaxRegression


def test_fitting_finds_the_informative_signal():
    examples = [Example(name, [{"bad": 1}, {"good": 1}], gains=[0, 1]) for name in "xy"]
    fitted = SoftmaxRegression(examples, {"good": 1, "bad": 1, "fixed": 7}, fixed={"fixed"}).fit()
    assert fitted["good"] > 0 > fitted["bad"]
    assert fitted["fixed"] == 7


def test_cross_validation_ranks_a_repository_by_the_others_alone():
    candidates = [{"signal": 1}, {}]
    examples = [Example("x", candidates, gains=[1, 0]), Example("y", candidates, gains=[0, 1])]
    losses = SoftmaxRegression(examples, {"signal": 1}).losses(cross_validate=True)
    assert [each.argmin() for each in losses] == [1, 0]
