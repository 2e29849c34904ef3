import pytest

from voice_disorder.corpora import TableOptions, load_corpus, read_corpus, read_for_scoring

PARTICIPANTS = "participant_id\tgroup\tage\tsex\nsub-01\tpatient\t89+\tF\nsub-02\tcontrol\tn/a\tM"


def recording(session, task="vowel"):
    return f"sub-01/ses-{session}/beh/sub-01_ses-{session}_task-{task}_audio.wav"


@pytest.fixture
def bids(put):
    def bids(*names, sessions=None):
        put(table=sessions, table_name="sub-01/sub-01_sessions.tsv")
        return put(*names, table=PARTICIPANTS, table_name="participants.tsv")

    return bids


def test_a_participants_facts_hold_for_every_session(bids, facts):
    copies = [f"{top}/{recording('01')}" for top in ("derivatives/denoised", "sourcedata")]
    tasks = [recording("01", "LongVowel"), recording("02", "rainbow"), recording("02", "rest")]
    reading = read_corpus(bids(*tasks, *copies))
    assert facts(reading.dataset, "session", "recording_type", "status", "age", "sex") == [
        ("sub-01/01", "vowel", "pathological", 89, "female"),
        ("sub-01/02", "sentence", "pathological", 89, "female"),
    ]
    assert list(reading.left_out.values()) == [tasks[2:], ["sub-02"], copies]


def test_any_label_is_a_session_whose_order_is_asked_about(bids, facts):
    home = bids(recording("1A2B3C"), recording("1F9E7D"))
    assert facts(load_corpus(home), "session") == ["sub-01/1A2B3C", "sub-01/1F9E7D"]
    with pytest.raises(ValueError, match="--visits"):
        read_for_scoring(home)
    corpus = read_for_scoring(home, TableOptions(visits="ses-1F9E7D,1A2B3C"))
    assert facts(corpus, "visit") == ["1F9E7D", "1A2B3C"]


@pytest.mark.parametrize(
    "sessions",
    [
        "session_id\tgroup\nses-b\tn/a\nses-a\tcontrol",
        "session_id\tacq_time\tgroup\nses-a\t2024-06-01T09:00:00\tcontrol\nses-b\t2024-01-01T10:00:00",
    ],
)
def test_the_table_of_sessions_gives_their_order_and_facts(bids, facts, sessions):
    home = bids(recording("a"), recording("b"), sessions=sessions)
    for source in (home, home / "participants.tsv"):
        assert facts(read_for_scoring(source), "visit", "status") == [
            ("b", "pathological"),
            ("a", "healthy"),
        ]


def test_bids_names_need_no_table(put, facts):
    home = put(recording("post"), recording("pre"), "sub-02/beh/sub-02_task-ddk_audio.wav")
    corpus = read_for_scoring(home, TableOptions(values={"ddk": "ddk"}))
    assert facts(corpus, "session", "recording_type") == [
        ("sub-01/pre", "vowel"),
        ("sub-01/post", "vowel"),
        ("sub-02", "ddk"),
    ]


def test_a_participant_who_is_listed_twice_is_refused(put):
    home = put(
        recording("a"), table=PARTICIPANTS + "\nsub-01\tcontrol", table_name="participants.tsv"
    )
    with pytest.raises(ValueError, match="row 4 needs a participant_id of its own"):
        load_corpus(home)


@pytest.mark.parametrize("form", ["sub-01_{}_vowel.wav", "sub-01-{}.wav", "sub-01/{}/sub-01_a.wav"])
def test_visits_that_are_named_without_ses_are_asked_about(put, form):
    home = put(form.format("pre"), form.format("post"))
    with pytest.raises(ValueError, match="--pattern"):
        read_for_scoring(home)
    assert len(load_corpus(home, columns={"visit": ""})) == 2


@pytest.mark.parametrize("tops", [("north", "south"), ("pre", "post"), ("healthy", "sick")])
def test_one_label_under_several_folders_is_not_pooled(put, tops):
    with pytest.raises(ValueError, match="--pattern"):
        read_for_scoring(put(*(f"{top}/sub-01/sub-01_task-vowel.wav" for top in tops)))


def test_class_folders_keep_their_meaning_beside_bids_names(put, facts):
    home = put("healthy/sub-01/sub-01_vowel.wav", "pathological/sub-02/sub-02_vowel.wav")
    assert facts(load_corpus(home), "status") == ["healthy", "pathological"]


def test_a_name_without_a_task_label_may_spell_the_task(put, facts):
    home = put("sub-01_cough.wav", "sub-01_sentence.wav", "sub-01_vowel.wav")
    assert facts(load_corpus(home), "recording_type") == ["sentence", "vowel"]


def test_times_order_the_sessions_of_one_day(bids, facts):
    sessions = "session_id\tacq_time\nses-a\t2024-06-01T14:00:00\nses-b\t2024-06-01T09:00:00"
    home = bids(recording("a"), recording("b"), sessions=sessions)
    assert facts(read_for_scoring(home), "visit") == ["b", "a"]


def test_the_tables_of_scans_date_the_sessions(bids, put, facts):
    home = bids(recording("a"), recording("b"), sessions="session_id\tvhi\nses-a\t3\nses-b\t40")
    for label, day in {"a": "2024-06-01", "b": "2024-01-01"}.items():
        scans = f"filename\tacq_time\nbeh/x.wav\tn/a\nbeh/y.wav\t{day}T09:00:00"
        put(table=scans, table_name=f"sub-01/ses-{label}/sub-01_ses-{label}_scans.tsv")
    assert facts(read_for_scoring(home), "visit", "date") == [
        ("b", "2024-01-01"),
        ("a", "2024-06-01"),
    ]
