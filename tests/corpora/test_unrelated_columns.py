"""Who a recording is from, and which visit came first, rest on the standard columns alone."""

import csv
import io

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voice_disorder.corpora import read_for_scoring

STANDARD = {
    "file": ["file", "File name", "Audio path"],
    "speaker": ["speaker", "Patient ID", "Subject"],
    "visit": ["visit", "Timepoint", "Session"],
    "task": ["task", "Recording type"],
}
VISITS = ["pre", "week 4", "Cycle 1 Day 15", "Month 3 (Arm 1: Therapy)", "post"]
# Each of these has made some reader of tables take a column for more than it is.
UNRELATED_HEADERS = st.sampled_from(
    [
        *(
            "score_vhi",
            "error_code",
            "Task order",
            "Name",
            "ID",
            "Type",
            "Phase",
            "Week",
            "Medication",
        ),
        *("Date of birth", "Exported", "Time", "Take", "Notes", "corpus", "When", "Complete?"),
    ]
) | st.from_regex("q[a-z]{1,6}", fullmatch=True)
UNRELATED_CELLS = st.sampled_from(
    ["", "1", "2", "A", "pre", "post", "V1", "ON", "2024-01-03", "01/02/2024", "10:30", "P1", "4,5"]
)
PEOPLE = st.dictionaries(
    st.sampled_from(["P1", "P10", "007", "Max", "T2"]),
    st.sets(st.sampled_from(VISITS), min_size=1),
    min_size=1,
    max_size=3,
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
@given(people=PEOPLE, data=st.data())
def test_renaming_reordering_or_adding_a_column_changes_no_speaker_session_or_order(
    people, data, put, facts, tmp_path_factory
):
    sessions = [(who, visit) for who in people for visit in VISITS if visit in people[who]]
    rows = [(*session, task) for session in sessions for task in ("vowel", "sentence")]
    files = [f"{number}.wav" for number in range(len(rows))]
    cells = [files, *zip(*rows, strict=True)]
    headers = [data.draw(st.sampled_from(spellings)) for spellings in STANDARD.values()]
    columns = dict(zip(headers, cells, strict=True))
    for header in data.draw(st.lists(UNRELATED_HEADERS, max_size=4)):
        columns[header] = [data.draw(UNRELATED_CELLS) for _ in rows]
    order = data.draw(st.permutations(list(columns)))
    text = io.StringIO()
    csv.writer(text).writerows([order, *zip(*map(columns.get, order), strict=True)])
    home = tmp_path_factory.mktemp("study")
    put(*files, table=text.getvalue(), table_name="study.csv", into=home)

    expected = [(who, f"{who}/{visit}") for who, visit, _ in rows]
    assert facts(read_for_scoring(home), "speaker", "session") == expected
