import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import f1_score, roc_auc_score

from voice_disorder.evaluation import paired_difference, summary_lines, write_evaluation
from voice_disorder.evaluation.blocks import measure
from voice_disorder.evaluation.outcomes import Task
from voice_disorder.evaluation.report.verdicts import model_verdict

LABELS = ["healthy", "pathological"]
MARKUP = "<b>$x_1$</b> & 声"


def write(scored, folder, target="status", labels=LABELS, **options):
    return write_evaluation(scored, folder, target=target, labels=labels, title="Test", **options)


def auc(table, prefix=""):
    return roc_auc_score(table["label"], table[f"{prefix}score_pathological"])


@pytest.fixture(scope="module")
def corpora(made_up_scores):
    """One corpus with unpaired sessions, one with telling sites, and one of vowels alone."""
    large = made_up_scores(200, corpus="large", skill=1.5)
    large["has_sentence"] = (large.index >= 60) | (large["label"] == "healthy")
    large["diagnosis"] = [["polyp", "oedema"] if n % 4 == 1 else [] for n in range(200)]
    sites = made_up_scores(100, corpus="sites", seed=1)
    sites["site"] = np.where(sites.index < 20, "both", sites["label"].str[0])
    sites["capev_severity"] = np.linspace(0, 99, 100)
    vowels = made_up_scores(60, corpus="vowels", skill=0, seed=2).assign(has_sentence=False)
    scored = pd.concat([large, sites, vowels], ignore_index=True).assign(name="Jane Doe")
    scored.loc[~scored["has_sentence"], [f"sentence_score_{label}" for label in LABELS]] = np.nan
    return scored


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def metrics(corpora, folder):
    unseen = corpora.query("corpus == 'sites'").assign(predicted="pathological")
    return write(corpora, folder, left_out_corpora={"sites": unseen}, notes=[MARKUP])


def test_detection_counts_the_paired_sessions(corpora, metrics):
    block, rows = metrics["by_corpus"]["large"], corpora.query("corpus == 'large'")
    paired = rows.query("has_sentence")
    assert (block["sessions"], block["all_sessions"]["sessions"]) == (170, 200)
    assert block["metrics"]["auc"]["value"] == pytest.approx(auc(paired))
    assert block["all_sessions"]["metrics"]["auc"]["value"] == pytest.approx(auc(rows))
    assert block["experts"]["vowel"]["auc"]["value"] == pytest.approx(auc(paired, "vowel_"))
    by_fold = [auc(fold) for _, fold in paired.groupby("fold")]
    expected = {"mean": np.mean(by_fold), "std": np.std(by_fold, ddof=1), "folds": 4}
    assert block["folds"]["auc"] == pytest.approx(expected)
    assert list(metrics["by_corpus"]["vowels"]["experts"]) == ["vowel"]
    assert (metrics["overall"]["sessions"], metrics["overall"]["scope"]) == (330, "all")


def test_the_paired_corpora_are_pooled_for_calibration_and_abstention(corpora, metrics):
    pooled, rows = metrics["paired_corpora"], corpora.query("has_sentence")
    assert pooled["corpora"] == ["large", "sites"]
    bins = rows.assign(gap=rows["score_pathological"] - (rows["label"] == "pathological"))
    gaps = bins.groupby(pd.qcut(bins["score_pathological"], 6), observed=True)["gap"].mean()
    assert pooled["calibration_error"] == pytest.approx(gaps.abs().mean())
    sure = rows.query("not uncertain")
    expected = {"share": len(sure) / 270, "accuracy": (sure["label"] == sure["predicted"]).mean()}
    assert pooled["answered"] == pytest.approx(expected)


def test_subgroups_sites_and_severity(corpora, metrics):
    rows, block = corpora.query("corpus == 'sites'"), metrics["by_corpus"]["sites"]
    groups = block["subgroups"]
    assert groups["sex"]["male"]["auc"]["value"] == pytest.approx(auc(rows.query("sex == 'male'")))
    assert groups["age"]["30–44"]["sessions"] == rows["age"].between(30, 44).sum()
    assert list(metrics["by_site"]) == ["sites:both"]
    assert metrics["by_site"]["sites:both"]["metrics"]["auc"]["value"] == pytest.approx(
        auc(rows[:20])
    )

    severity = block["severity"]["capev_severity"]
    correlation = spearmanr(rows["score_pathological"], rows["capev_severity"]).statistic
    assert severity["spearman"]["value"] == pytest.approx(correlation)
    flagged = (rows["predicted"][-39:] == "pathological").sum()
    assert severity["over_60"] == {"sessions": 39, "flagged": flagged, "share": flagged / 39}

    large = corpora.query("corpus == 'large' and has_sentence")
    polyps = large[(large["label"] == "healthy") | large["diagnosis"].map(bool)]
    diagnoses = metrics["by_corpus"]["large"]["subgroups"]["diagnosis"]
    assert diagnoses["polyp"]["auc"]["value"] == pytest.approx(auc(polyps))


@pytest.mark.parametrize(
    "sentence",
    [
        r"On large \(paired sessions\), the model .* beats every no-voice baseline",
        r"On sites, the model .* is no better than site alone",
        r"On sites, the site gives the label away",
        r"On vowels, the model .* is no better than chance",
        r"On all corpora together, the model",
        r"sites:h is all healthy and sites:p is all pathological",
        r"On sites when left out of training, .* calls 100% of the sessions pathological",
    ],
)
def test_verdicts_are_in_the_terminal_and_before_any_table(metrics, folder, sentence):
    top = (folder / "report.html").read_text(encoding="utf-8").partition("<table")[0]
    assert re.search(sentence, re.sub("</?b>", "", top))
    assert re.search(sentence, "\n".join(summary_lines(metrics)))


def test_the_files(corpora, metrics, folder):
    assert json.loads((folder / "metrics.json").read_text(encoding="utf-8")) == metrics
    predictions = pd.read_csv(folder / "predictions.csv")
    assert list(predictions)[:7] == [
        *("session", "speaker", "fold", "status"),
        *("score_healthy", "score_pathological", "sentence_score_healthy"),
    ]
    assert predictions["status"].tolist() == corpora["label"].tolist()
    assert "name" not in predictions
    read_back = predictions.rename(columns={"status": "label"})
    assert paired_difference(corpora, read_back, "matched_auc", LABELS)["high"] == 0

    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == 4 * 4
    assert not re.search(r'<script|<link|src=|href="(?!#)|url\((?!#)', page)
    assert "large:1" not in page and "Jane" not in page
    assert MARKUP not in page and "&lt;b&gt;$x_1$&lt;/b&gt; &amp; 声" in page


def test_patients_pooled_with_another_corpus_of_controls_are_exposed(made_up_scores, tmp_path):
    scored = made_up_scores(40, skill=5)
    scored["corpus"] = scored["label"].map({"healthy": "public", "pathological": "clinic"})
    verdicts = " ".join(write(scored, tmp_path)["verdicts"])
    assert "the corpus gives the label away (AUC 1.000" in verdicts
    assert "On clinic, every session is pathological, so there is no AUC" in verdicts


def test_a_lead_within_the_margin_is_not_called_a_win(made_up_scores):
    scored = made_up_scores(80)
    scored["age"] += 25 * (scored["label"] == "pathological")
    block = measure(scored, Task("status", LABELS), 0, in_detail=False)
    assert block["baselines"]["age"]["model_lead"]["value"] > 0
    assert "within the margin of error, no better than age alone" in model_verdict("Here", block)


def test_classification(made_up_scores, tmp_path):
    labels = ["palsy", MARKUP, "=polyp"]
    scored = made_up_scores(90, labels)
    scored["has_sentence"] = scored["label"] != "palsy"
    scored["score_absent"] = 0.0
    metrics = write(scored, tmp_path, "diagnosis", [*labels, "absent"])
    block = metrics["overall"]
    assert block["sessions"] == 90
    expected = f1_score(scored["label"], scored["predicted"], average="macro")
    assert block["metrics"]["macro_f1"]["value"] == pytest.approx(expected)
    assert block["baselines"]["recordings_present"]["auc"]["value"] > 0.8
    assert MARKUP not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "predictions.csv")["diagnosis"][2] == "'=polyp"


@pytest.mark.parametrize("speakers", [["a"], ["a", "a"], ["a", "b"], ["a", "b", "c"]])
def test_a_handful_of_sessions_still_gives_a_report(made_up_scores, tmp_path, speakers):
    scored = made_up_scores(len(speakers), skill=9).assign(speaker=speakers)
    metrics = write(scored.drop(columns=["fold", "age", "sex"]), tmp_path)
    assert metrics["overall"]["metrics"]["accuracy"]["value"] == 1
    assert ("cannot be judged" if len(speakers) > 1 else "no AUC") in metrics["verdicts"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score_healthy": np.nan}, "not a finite number"),
        ({"session": "one"}, "more than once"),
        ({"label": "ill"}, "'ill'"),
    ],
)
def test_a_broken_table_is_refused_and_nothing_is_written(
    made_up_scores, tmp_path, change, message
):
    with pytest.raises(ValueError, match=message):
        write(made_up_scores().assign(**change), tmp_path)
    assert not list(tmp_path.iterdir())
