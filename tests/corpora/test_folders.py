import pytest

from voice_disorder.corpora import TableOptions, load_corpus, read_for_scoring


def test_class_folders_with_a_subfolder_per_speaker(put, facts):
    home = put(
        "Controls/ann/1.wav",
        "Controls/ann/vowels/2.wav",
        "Controls/ann/._1.wav",
        "pathological/bo/post/3.wav",
        "pathological/bo/pre/4.wav",
    )
    assert facts(load_corpus(home), "audio", "speaker", "session", "status", "recording_type") == [
        ("1.wav", "ann", "ann", "healthy", None),
        ("2.wav", "ann", "ann", "healthy", "vowel"),
        ("3.wav", "bo", "bo/post", "pathological", None),
        ("4.wav", "bo", "bo/pre", "pathological", None),
    ]


def test_a_speakers_own_folders_do_not_change_the_class(put, facts):
    home = put("patients/control/p/a.wav", "patients/pathological/q/normal/b.wav")
    assert facts(load_corpus(home, file_per_speaker=True), "status") == ["healthy", "pathological"]


def test_each_file_can_be_a_speaker(put, facts):
    home = put("0/1.wav", "1/1.wav")
    corpus = load_corpus(home, file_per_speaker=True, values={"0": "healthy", "1": "pathological"})
    assert facts(corpus, "speaker", "status") == [("0/1", "healthy"), ("1/1", "pathological")]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.wav"], r"metadata\.csv with the columns file_name, speaker and status"),
        (["notes.txt"], "holds no recordings"),
        (["healthy/a.wav", "pathological/b.wav"], "--file-per-speaker"),
        (["healthy/vowels/a.wav"], "--file-per-speaker"),
        (["healthy/P1/a.wav", "pathological/p1/a.wav"], "healthy/P1 and pathological/p1"),
        (["pathological/nodules/p1/a.wav"], "could be nodules or p1"),
        (["healthy/p/a.wav", "maybe/q/a.wav"], "'maybe' could mean"),
        (["0/p/a.wav", "1/q/a.wav"], "'0', '1' could mean"),
        ([f"healthy/north/{n}.wav" for n in range(31)], "too many for one"),
    ],
)
def test_folders_that_leave_doubt_are_refused(put, names, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(put(*names))


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["a.mp3", "a.wav", "b.wav"], ["a.mp3", "a.wav", "b"]),
        (["p1/p1_vowel.wav", "p1/sentence.wav", "p2/vowel.wav"], ["p1", "p1", "p2"]),
        (["p/reading.wav", "p/vowel1.wav", "p/vowel2.wav"], ["p", "p", "p"]),
        (["p/post/vowel.wav", "p/pre/vowel.wav"], ["p/pre", "p/post"]),
        (["p/cough.wav", "p/sentence.wav", "p/vowel.wav"], ["p", "p"]),
        (["cough/1.wav", "cough/2.wav"], ["cough/1", "cough/2"]),
        (["P01/P01_V1.wav", "P01/P01_V2.wav"], ["P01/V1", "P01/V2"]),
        (["monday/ann.wav", "monday/bo.wav"], ["monday/ann", "monday/bo"]),
        (["x/vowel1.wav", "x/vowel2.wav"], ["x/vowel1", "x/vowel2"]),
        (["x/a.wav", "x/e.wav", "x/o.wav", "x/z.wav"], ["x/a", "x/e", "x/o", "x/z"]),
        (["healthy/a.wav", "healthy/e.wav"], ["healthy/a", "healthy/e"]),
        (["healthy/p/1.wav", "healthy/p/2.wav", "sick/q/1.wav"], ["healthy/p"] * 2 + ["sick/q"]),
    ],
)
def test_scoring_joins_files_only_where_they_must_be_one_persons(put, facts, names, sessions):
    assert facts(read_for_scoring(put(*names)), "session") == sessions


def test_scoring_can_keep_every_file_apart(put, facts):
    corpus = read_for_scoring(
        put("p/vowel.wav", "p/phrase.wav"), TableOptions(file_per_speaker=True)
    )
    assert facts(corpus, "session") == ["p/phrase", "p/vowel"]


def test_earlier_scores_are_not_taken_for_the_folders_table(put, facts):
    scores = "session,speaker,label,files,warnings,error_code,error\nx,x,healthy,a.wav,,,"
    home = put("a.wav", "b.wav", table=scores, table_name="scores.csv")
    assert facts(read_for_scoring(home), "session", "status") == [("a", None), ("b", None)]


@pytest.mark.parametrize(
    "names",
    [
        ["healthy/anna.wav", "pathological/nodules/carl.wav", "pathological/nodules/dora.wav"],
        ["healthy/anna.wav", "pathological/other/1.wav", "pathological/other/2.wav"],
        ["healthy/anna/1.wav", "pathological/VF polyp/1.wav", "pathological/VF polyp/2.wav"],
        ["healthy/anna/1.wav", "pathological/other/carl.wav", "pathological/other/dora.wav"],
    ],
)
def test_a_folder_of_several_people_is_never_one_speaker(put, names):
    home = put(*names)
    assert len(set(read_for_scoring(home)["session"])) == 3
    with pytest.raises(ValueError, match="--file-per-speaker"):
        load_corpus(home)


@pytest.mark.parametrize("read", [load_corpus, read_for_scoring])
def test_files_named_for_tasks_stay_one_speakers(put, read):
    folders = ["healthy/anna", "pathological/P5_nodules"]
    home = put(*(f"{folder}/{task}.wav" for folder in folders for task in ("glide", "rainbow")))
    assert len(set(read(home)["session"])) == 2


@pytest.mark.parametrize("table", [None, "Patient\nb"])
def test_files_that_could_be_recordings_are_mentioned(put, caplog, table):
    read_for_scoring(put("b.wav", "memo.dss", "consent.pdf", "README", table=table))
    assert "not read (save any recordings as WAV) (1): memo.dss." in caplog.text


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["P01_post.wav", "P01_pre.wav", "P02_pre.wav"], ["P01/pre", "P01/post", "P02_pre"]),
        (["P01-sentence.wav", "P01-vowel.wav", "P02-vowel.wav"], ["P01", "P01", "P02-vowel"]),
        (["P01_a.wav", "P01_reading.wav", "P01_vowel_2.wav"], ["P01"] * 3),
        (["sentence_07.wav", "vowel_07.wav", "vowel_08.wav"], ["07", "07", "vowel_08"]),
        (
            ["ann_post_vowel.wav", "ann_pre_sentence.wav", "ann_pre_vowel.wav"],
            ["ann/pre", "ann/pre", "ann/post"],
        ),
        (["post/P01.wav", "pre/P01.wav"], ["P01/pre", "P01/post"]),
        (["P01_V1.wav", "P01_V2.wav"], ["P01/V1", "P01/V2"]),
        (["P01/V1/vowel.wav", "P01/V2/vowel.wav", "x.wav"], ["P01/V1", "P01/V2", "x"]),
        (["n/P01_pre.wav", "s/P01_post.wav"], ["n/P01_pre", "s/P01_post"]),
        (["rec_2024-01-03.wav", "rec_2024-01-04.wav"], ["rec_2024-01-03", "rec_2024-01-04"]),
        (["P01_1.wav", "P01_2.wav"], ["P01_1", "P01_2"]),
    ],
)
def test_names_show_whose_bare_files_are(put, facts, names, sessions):
    home = put(*names)
    by_folder, by_files = read_for_scoring(home), read_for_scoring([home / n for n in names])
    assert facts(by_folder, "session") == facts(by_files, "session") == sessions
    assert by_folder["speaker"] == by_files["speaker"]


@pytest.mark.parametrize("table", [None, "ID,Group\nP1,healthy", "Patient,File\n{}"])
@pytest.mark.parametrize(
    ("kept", "other"),
    [
        (["vowel", "sentence"], ["s", "sz", "song", "s-z", "pa-ta-ka", "throat_clear"]),
        (["vowel"], ["s", "z"]),
        (["vowel", "s"], []),
    ],
)
def test_fricatives_and_songs_stay_out_of_a_session(put, facts, table, kept, other):
    names = [f"healthy/P1/P1_{task}.wav" for task in kept + other]
    table = table and table.format("\n".join(f"P1,{name}" for name in names))
    corpus = load_corpus(put(*names, table=table))
    assert set(facts(corpus, "audio")) == {f"P1_{task}.wav" for task in kept}


def test_a_speaker_may_be_called_song(put, facts):
    home = put("Song_1.wav", "Song_vowel.wav", table="Patient,Group\nSong,healthy")
    assert facts(load_corpus(home), "audio") == ["Song_1.wav", "Song_vowel.wav"]
