import pytest

from voice_disorder.corpora import load_corpus, own_split, session_table
from voice_disorder.corpora.splits import check_apart

HEADER = "file,speaker,status"


def sides(corpus, *column):
    found = own_split(corpus, *column)
    return None if found is None else {name.split(":")[1]: side for name, side in found.items()}


def with_column(put, header, *cells, speakers="pqr"):
    rows = [f"{n}.wav,{s},healthy,{c}" for n, s, c in zip("abc", speakers, cells, strict=True)]
    table = "\n".join([f"{HEADER},{header}", *rows])
    return load_corpus(put("a.wav", "b.wav", "c.wav", table=table))


@pytest.mark.parametrize("header", ["Split", "set", "Fold", "Train/Test"])
def test_a_usual_column_is_obeyed_and_validation_is_trained_on(put, header):
    corpus = with_column(put, header, "Train", "dev", "TEST")
    assert sides(corpus) == {"p": "train", "q": "train", "r": "test"}
    assert sides(corpus, None) is None


def test_another_column_counts_only_when_it_is_named(put):
    corpus = with_column(put, "Phase two", "train", "train", "test")
    assert sides(corpus) is None
    assert sides(corpus, "phase two")["r"] == "test"
    with pytest.raises(ValueError, match="no column 'part'"):
        sides(corpus, "part")


@pytest.mark.parametrize(
    ("cells", "speakers", "message"),
    [
        (("train", "test", "test"), "ppq", "both the training and the test split: clinic:p\\."),
        (("train", "test", "tset"), "pqr", "holds 'tset'"),
        (("train", "test", ""), "pqr", "is empty for clinic:r"),
    ],
)
def test_a_faulty_split_is_refused(put, cells, speakers, message):
    with pytest.raises(ValueError, match=message):
        sides(with_column(put, "split", *cells, speakers=speakers))


def test_two_ids_that_share_a_recording_must_be_on_one_side(put):
    corpus = with_column(put, "split", "train", "train", "test")
    check_apart(own_split(corpus), session_table(corpus), [("clinic:p", "clinic:q")])
    with pytest.raises(ValueError, match="clinic:p, clinic:r"):
        check_apart(own_split(corpus), session_table(corpus), [("clinic:p", "clinic:r")])


def test_a_table_per_split_is_one_corpus(put, folder):
    put("a.wav", "b.wav", table=f"{HEADER}\na.wav,p,healthy", table_name="pd_train.csv")
    put(table=f"{HEADER}\nb.wav,q,healthy", table_name="pd_test.csv")
    tables = [folder / "pd_train.csv", folder / "pd_test.csv"]
    assert sides(load_corpus(tables)) == sides(load_corpus(folder)) == {"p": "train", "q": "test"}
    assert sides(load_corpus(tables[1])) is None
    put(table=f"{HEADER}\na.wav,p,healthy", table_name="pd_test.csv")
    with pytest.raises(ValueError, match="both the training and the test split: one:p"):
        load_corpus(tables, name="one")
