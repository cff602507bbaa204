import pytest

from movierec.cli import main


@pytest.fixture
def run_inspect(tmp_path, capsys):
    def run_inspect(text, *flags):
        (tmp_path / "data.csv").write_text(text)
        return main(["inspect", str(tmp_path / "data.csv"), *flags]), *capsys.readouterr()

    return run_inspect


def test_ratings_show_roles_rows_and_skipped_columns(run_inspect):
    status, output, _ = run_inspect("uid,film,stars,device\n1,7,4.5,TV\n2,8,,TV\n")
    assert status == 0
    for expected in "'film': movie_id", "4.5", "1 without a rating", "skipped the column 'device'":
        assert expected in output


def test_baskets_show_roles_rows_and_skipped_rows(run_inspect):
    _, output, _ = run_inspect(
        "invoice,sku,qty\n1,tea,1\n1,jam,2\n2,tea,-1\n", "--basket=0", "--item=sku"
    )
    for expected in "basket = invoice", "1: ['tea', 'jam']", "1 row with a quantity of 0 or less":
        assert expected in output


def test_profile_shows_its_site(run_inspect):
    _, output, _ = run_inspect("Date,Name,Year,Letterboxd URI,Rating\n2024-01-01,Heat,1995,x,4\n")
    assert "Letterboxd" in output


def test_unreadable_file_shows_first_rows_and_both_errors(run_inspect):
    status, output, error = run_inspect("a,b,c\nx\x1b[2J,1,2\nx,1,3\ny,2,3\n")
    assert (status, "['a', 'b', 'c']" in output, "\x1b" in output) == (1, True, False)
    assert "As ratings" in error
    assert "As baskets" in error
    assert "movierec inspect" not in error
