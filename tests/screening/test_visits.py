import re
from dataclasses import replace

import numpy as np
import pytest

from voice_disorder.model.answer import Rules, answers
from voice_disorder.model.task import Task
from voice_disorder.screening import history
from voice_disorder.screening.report import patient_html
from voice_disorder.screening.translation import ENGLISH
from voice_disorder.screening.visits import (
    SCORE,
    Visit,
    compare,
    follow_up,
    measure_noise,
    visit_of,
)

BOTH = "sentence+vowel"


def rules_of(name="severity", **scale):
    return Rules(Task.of("status"), ratings={name: {"minimum": 0, "maximum": 100} | scale})


MEASURED = rules_of(
    noise={BOTH: {"same_setup": 6, "any_setup": 12}, "vowel": {"any_setup": 20}},
    half_width={BOTH: [20, 0]},
)


def visit(rating, rules=MEASURED, name="", sentence=True, measures=None, **fields):
    heard = np.array([[[1 if sentence else np.nan], [1]]])
    [answer] = answers(rules, heard * np.zeros(2), heard * rating, digest="one")
    made = replace(visit_of(answer, rules, name), **fields)
    made.values |= measures or {}
    return made


@pytest.mark.parametrize(
    ("later", "verdict"), [(37, "better"), (38, "unchanged"), (62, "unchanged"), (63, "worse")]
)
def test_a_rating_changes_only_beyond_the_noise_that_its_model_saved(later, verdict):
    assert compare(visit(50), visit(later), MEASURED).verdict == verdict


def test_a_score_at_another_prevalence_is_not_kept_for_comparing():
    [answer] = answers(MEASURED, np.zeros((1, 2, 2)), np.ones((1, 2, 1)))
    assert SCORE in visit_of(answer, MEASURED, "").values
    answer["model"]["prevalence"] = 0.05
    assert SCORE not in visit_of(answer, MEASURED, "").values


def test_the_noise_is_that_of_the_recording_types_heard():
    earlier, later = visit(50, sentence=False), visit(35, sentence=False)
    assert compare(earlier, later, MEASURED).verdict == "unchanged"


def test_without_measured_noise_the_intervals_keep_false_changes_to_a_tenth():
    rules = rules_of(half_width={BOTH: [1.645 * 8, 0]})
    pairs = np.random.default_rng(0).normal(50, 8, (1000, 2))  # all of the error is noise
    verdicts = [compare(visit(a, rules), visit(b, rules), rules).verdict for a, b in pairs]
    assert 0.88 <= verdicts.count("unchanged") / len(verdicts) < 0.95
    assert compare(visit(2, rules), visit(19, rules), rules).verdict == "unchanged"  # cut at 0


def test_a_rating_without_an_interval_or_a_known_bad_end_decides_nothing():
    unfitted, age = rules_of(), rules_of("age", half_width={BOTH: [5, 0]})
    for rules, verdict in ((unfitted, None), (age, "higher")):
        comparison = compare(visit(10, rules), visit(90, rules), rules)
        assert next(iter(comparison.changes.values())).verdict == verdict
        assert comparison.verdict == "not_comparable" and "Neither" in comparison.reason


@pytest.mark.parametrize(
    ("difference", "reason"),
    [
        ({"sentence": False}, "same recording types"),
        ({"microphone": "phone"}, "different microphones"),
        ({"warnings": ["narrow_band"]}, "upper frequencies"),
        ({"warnings": ["clipped"]}, "unfit to compare"),
    ],
)
def test_another_task_or_microphone_or_a_faulty_take_is_not_comparable(difference, reason):
    comparison = compare(visit(80, microphone="headset"), visit(10, **difference), MEASURED)
    assert comparison.verdict == "not_comparable" and reason in comparison.reason
    assert {change.verdict for change in comparison.changes.values()} == {"not_comparable"}


def test_another_models_ratings_leave_the_verdict_to_the_first_comparable_measure():
    off_protocol = {"off_protocol_rate": ["avqi"]}
    before = {"avqi": 0, "sentence_cpps_db": 2}
    earlier = visit(80, model="other", measures=before, cautions=off_protocol)
    later = visit(10, measures={"avqi": 12, "sentence_cpps_db": 15}, cautions=off_protocol)
    comparison = compare(earlier, later, MEASURED)
    assert (comparison.verdict, comparison.decided_by.figure.column) == ("worse", "avqi")
    assert "Another model" in history.finding(comparison, ENGLISH).explanation
    later.cautions = {}  # now only one of the two lacks the band that AVQI reads
    assert compare(earlier, later, MEASURED).verdict == "better"


def test_one_room_and_microphone_let_a_smaller_change_show():
    noise = measure_noise()["avqi"]
    later = visit(59, measures={"avqi": (noise["same_setup"] + noise["any_setup"]) / 2})
    for same_setup, verdict in ((False, "unchanged"), (True, "worse")):
        earlier = visit(50, measures={"avqi": 0}, same_setup=same_setup)
        comparison = compare(earlier, later, MEASURED)
        assert comparison.verdict == comparison.changes["avqi"].verdict == verdict


def test_a_refused_or_faulty_visit_is_passed_over_in_the_table_and_the_plot():
    clipped = visit(90, name="c", warnings=["clipped"])
    visits = [visit(70, name="a"), Visit("b"), clipped, visit(30, name="d")]
    assert [(c.earlier.name, c.later.name, c.verdict) for c in follow_up(visits, MEASURED)] == [
        ("a", "b", "not_comparable"),
        ("a", "c", "not_comparable"),
        ("a", "d", "better"),
    ]
    cells = history.rows(visits, MEASURED, ENGLISH)[0].cells
    assert [cell.value + cell.change for cell in cells] == ["70", "–", "90+20", "30-40"]
    plot = history.plots(visits, MEASURED, ENGLISH)[0]
    first, _, last = plot.points
    assert plot.lines == [(first, last)] and first[1] > last[1]
    assert plot.band[0] + plot.band[1] / 2 == pytest.approx(first[1])


def test_a_patients_page_holds_every_visit_and_finds_a_slow_change():
    scored = [(visit(70 - 5 * week, name=f"week {week}"), []) for week in range(7)]
    html = patient_html("Ann", scored, MEASURED, {"name": "a model", "digest": "one"})
    assert re.findall(r'<td class="value">(\d\d)<', html) == [str(70 - 5 * n) for n in range(7)]
    assert re.findall(r'class="finding (\w+)', html) == ["unchanged"] * 6 + ["better"]
