import pytest

from voice_disorder.corpora import load_corpus, read_for_scoring

EVENTS = {
    "record_id,redcap_event_name,vowel_upload": ["baseline_arm_2", "month_3_arm_2"],
    "Record ID,Event Name,Sustained vowel": [
        "Baseline (Arm 2: Therapy)",
        "Month 3 (Arm 2: Therapy)",
    ],
}


@pytest.mark.parametrize("headers", EVENTS)
def test_events_are_visits_in_the_exports_order(put, facts, headers):
    first, second = EVENTS[headers]
    home = put("b.wav", "a.wav", table=f"{headers}\n1,{first},b.wav\n1,{second},a.wav")
    assert facts(read_for_scoring(home), "audio", "speaker", "visit") == [
        ("b.wav", "1", first),
        ("a.wav", "1", second),
    ]


@pytest.mark.parametrize("cell", ["[document]", "New Recording.wav"])
@pytest.mark.parametrize("headers", EVENTS)
def test_uploads_are_found_by_record_event_and_field(put, facts, headers, cell):
    events = ("baseline_arm_2", "month_3_arm_2")
    names = [f"{record}_{event}_voice_vowel_upload.wav" for record in (1, 11) for event in events]
    rows = [f"{record},{event},{cell}" for record in (1, 11) for event in EVENTS[headers]]
    home = put(*(f"documents/{name}" for name in names), table="\n".join([headers, *rows]))
    assert facts(load_corpus(home), "audio", "recording_type") == [(n, "vowel") for n in names]


@pytest.mark.parametrize(
    "headers",
    [
        "record_id,redcap_repeat_instrument,redcap_repeat_instance,task,file",
        "Record ID,Repeat Instrument,Repeat Instance,Task,File",
    ],
)
def test_instances_are_visits_where_they_repeat_a_task(put, facts, headers):
    rows = "1,v,1,vowel,a\n1,v,2,vowel,b\n2,v,1,vowel,c\n2,v,2,sentence,d"
    corpus = read_for_scoring(put("a.wav", "b.wav", "c.wav", "d.wav", table=f"{headers}\n{rows}"))
    assert facts(corpus, "session") == ["1/instance 1", "1/instance 2", "2", "2"]


def test_an_instances_upload_is_found_by_its_number(put, facts):
    names = ["1_voice_1_vowel.wav", "1_voice_2_vowel.wav"]
    table = "record_id,redcap_repeat_instance,vowel\n1,1,[document]\n1,2,[document]"
    assert facts(load_corpus(put(*names, table=table)), "audio", "visit") == [
        (names[0], "instance 1"),
        (names[1], "instance 2"),
    ]


@pytest.mark.parametrize("header", ["Record ID", "Screening number"])
def test_the_records_of_a_single_form_are_people(put, facts, header):
    table = f"{header},Vowel,Complete?\n1,a.wav,Complete\n2,b.wav,Complete"
    assert facts(load_corpus(put("a.wav", "b.wav", table=table)), "speaker") == ["1", "2"]


def test_a_first_column_of_files_is_no_record(put):
    with pytest.raises(ValueError, match="no speaker column"):
        load_corpus(put("a.wav", table="Vowel,Complete?\na.wav,yes"))


def test_any_column_called_complete_makes_no_speakers_of_row_numbers(put):
    with pytest.raises(ValueError, match="no speaker column"):
        load_corpus(put("a.wav", "b.wav", table="Nr,Vowel,Complete?\n1,a.wav,yes\n2,b.wav,no"))


@pytest.mark.parametrize(
    ("mrns", "speakers"),
    [(("A", "B"), ["A", "B"]), (("A", ""), ["1", "2"]), (("A", "A"), ["A", "A"])],
)
def test_a_further_id_holds_for_its_whole_record(put, facts, mrns, speakers):
    table = (
        "record_id,redcap_event_name,mrn,vowel\n1,enrolment_arm_1,{},\n1,pre_arm_1,,a.wav\n"
        "2,enrolment_arm_1,{},\n2,post_arm_1,,b.wav"
    )
    home = put("a.wav", "b.wav", table=table.format(*mrns))
    assert facts(read_for_scoring(home), "speaker") == speakers


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,Ann,a.wav,2\n2,Ann,b.wav,2", "both 1 and 2"),
        ("P5_pre,,a.wav,2\nP5_post,,b.wav,2", "visits"),
    ],
)
def test_two_records_that_may_be_one_person_are_asked_about(put, rows, message):
    home = put("a.wav", "b.wav", table=f"record_id,name,vowel,voice_complete\n{rows}")
    with pytest.raises(ValueError, match=message):
        load_corpus(home)
    assert len(set(load_corpus(home, columns={"speaker": "record_id"})["speaker"])) == 2


def test_uploads_are_found_under_the_names_that_redcap_gives(put, facts):
    events = ["post_treatment_fol_arm_1", "post_treatment_fol_arm_1b"]
    fields = ["vowel", "loud_vowel"]
    names = [f"7_{event}_form_2_1_{field}.wav" for event in events for field in fields]
    rows = [f"7,{event},[document],[document]" for event in events]
    home = put(*names, table="\n".join(["record_id,redcap_event_name,vowel,loud_vowel", *rows]))
    assert facts(load_corpus(home), "audio", "visit") == list(
        zip(names, sorted(events * 2), strict=True)
    )
