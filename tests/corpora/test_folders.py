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
        (["a.wav"], "--manifest FILE.csv"),
        (["notes.txt"], "holds no recordings"),
        (["healthy/a.wav", "pathological/b.wav"], "--file-per-speaker"),
        (["healthy/vowels/a.wav"], "--file-per-speaker"),
        (["healthy/P1/a.wav", "pathological/p1/a.wav"], "healthy/P1 and pathological/p1"),
        (["pathological/nodules/p1/a.wav"], "nodules/p1/a.wav: not understood"),
        (["healthy/p/a.wav", "maybe/q/a.wav"], "'maybe' could mean"),
        (["0/p/a.wav", "1/q/a.wav"], '--value "0=MEANING"'),
        (["n/healthy/01/a.wav", "s/healthy/01/a.wav"], "n/healthy/01 and s/healthy/01"),
        ([f"healthy/north/{n}.wav" for n in range(31)], "too many for one"),
    ],
)
def test_folders_that_leave_doubt_are_refused(put, names, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(put(*names))


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["a.wav", "Anna Meier.wav"], ["a", "Anna Meier"]),
        (["p1/p1_vowel.wav", "p1/sentence.wav", "p2/vowel.wav"], ["p1", "p1", "p2"]),
        (["p/post/vowel.wav", "p/pre/vowel.wav"], ["p/pre", "p/post"]),
        (["cough/1.wav", "cough/2.wav"], ["cough/1", "cough/2"]),
        (["monday/ann.wav", "monday/bo.wav"], ["monday/ann", "monday/bo"]),
        (["healthy/1.wav", "sick/1.wav"], None),
        (["healthy/p/1.wav", "healthy/p/2.wav", "sick/q/1.wav"], ["p", "p", "q"]),
    ],
)
def test_scoring_joins_only_the_files_in_a_usual_form(put, facts, names, sessions):
    sessions = sessions or [name.removesuffix(".wav") for name in names]
    assert facts(read_for_scoring(put(*names)), "session") == sessions


def test_scoring_can_keep_every_file_apart(put, facts):
    corpus = read_for_scoring(
        put("p/vowel.wav", "p/phrase.wav"), TableOptions(file_per_speaker=True)
    )
    assert facts(corpus, "session") == ["p/phrase", "p/vowel"]


def test_earlier_scores_are_not_taken_for_the_folders_table(put, facts, caplog):
    scores = "session,speaker,label,files,warnings,error_code,error\nx,x,healthy,a.wav,,,"
    home = put("a.wav", "b.wav", table=scores, table_name="scores.csv")
    assert facts(read_for_scoring(home), "session", "status") == [("a", None), ("b", None)]
    assert "Left out tables that were not read (1): scores.csv." in caplog.text


@pytest.mark.parametrize("name", ["metadata.csv", "patients.csv"])
def test_a_table_with_scores_of_its_own_is_read(put, facts, name):
    table = "session,speaker,score_vhi,error_code,file\n1,p,14,,a.wav"
    assert facts(load_corpus(put("a.wav", table=table, table_name=name)), "score_vhi") == [14]


def test_speakers_in_a_usual_form_need_no_table_or_subfolder(put, facts):
    home = put("healthy/P1_vowel.wav", "healthy/P1_sentence.wav", "pathological/P2_vowel.wav")
    assert facts(load_corpus(home), "speaker", "status") == [
        ("P1", "healthy"),
        ("P1", "healthy"),
        ("P2", "pathological"),
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["healthy/anna.wav", "pathological/nodules/carl.wav", "pathological/nodules/dora.wav"],
        ["healthy/anna.wav", "pathological/other/1.wav", "pathological/other/2.wav"],
        ["healthy/anna/1.wav", "pathological/VF polyp/1.wav", "pathological/VF polyp/2.wav"],
        ["healthy/anna/1.wav", "pathological/other/carl.wav", "pathological/other/dora.wav"],
        ["healthy/n/P01_vowel.wav", "healthy/n/P02_vowel.wav", "pathological/n2/P03_vowel.wav"],
    ],
)
def test_a_folder_of_several_people_is_never_one_speaker(put, names):
    home = put(*names)
    for read in (load_corpus, read_for_scoring):
        with pytest.raises(ValueError, match="--file-per-speaker"):
            read(home)
    assert len(set(load_corpus(home, file_per_speaker=True)["speaker"])) == 3


@pytest.mark.parametrize("read", [load_corpus, read_for_scoring])
@pytest.mark.parametrize(
    "tasks",
    [("glide", "rainbow"), ("zoo", "days"), ("REC01", "REC02"), ("take1_vowel", "take2_vowel")],
)
def test_files_named_for_tasks_stay_one_speakers(put, read, tasks):
    folders = ["healthy/anna", "pathological/P5_nodules"]
    home = put(*(f"{folder}/{task}.wav" for folder in folders for task in tasks))
    assert len(set(read(home)["session"])) == 2


@pytest.mark.parametrize("table", [None, "Patient\nb"])
def test_files_that_could_be_recordings_are_mentioned(put, caplog, table):
    read_for_scoring(put("b.wav", "memo.dss", "consent.pdf", "README", table=table))
    assert "not read (save any recordings as WAV) (1): memo.dss." in caplog.text


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["P01_post.wav", "P01_pre.wav", "P02_pre.wav"], ["P01/pre", "P01/post", "P02/pre"]),
        (["P01-sentence.wav", "P01-vowel.wav", "P02-vowel.wav"], ["P01", "P01", "P02"]),
        (["P01_Followup.wav", "P01_post.wav", "x.wav"], ["P01/post", "P01/Followup", "x"]),
        (
            ["ann_post_vowel.wav", "ann_pre_sentence.wav", "ann_pre_vowel.wav"],
            ["ann/pre", "ann/pre", "ann/post"],
        ),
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
        (["vowel", "sentence"], ["z", "sz", "song", "s-z", "pa-ta-ka", "throat_clear"]),
        (["vowel", "s"], []),
    ],
)
def test_fricatives_and_songs_stay_out_of_a_session(put, facts, table, kept, other):
    names = [f"healthy/P1/P1_{task}.wav" for task in kept + other]
    table = table and table.format("\n".join(f"P1,{name}" for name in names))
    corpus = load_corpus(put(*names, table=table))
    assert set(facts(corpus, "audio")) == {f"P1_{task}.wav" for task in kept}


def test_a_speaker_may_be_called_song(put, facts):
    home = put("Song.wav", "Song_vowel.wav", table="Patient,Group\nSong,healthy")
    assert facts(load_corpus(home), "audio") == ["Song.wav", "Song_vowel.wav"]
