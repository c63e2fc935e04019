from sksubrec.workflow._wording import shortener


def test_names_lose_only_the_folders_that_all_share(tmp_path):
    names = [str(tmp_path / "cat" / "1.jpg"), str(tmp_path / "dog" / "1.jpg"), "X[2]"]
    short = [name.replace("\\", "/") for name in map(shortener(names), names)]
    assert short == ["cat/1.jpg", "dog/1.jpg", "X[2]"]
    assert shortener(["X[0]"])("X[0]") == "X[0]"
