"""Compare the candidates for the default model, with a fifth of the speakers set aside.

python recipes/benchmarks/candidates.py CORPUS... --output DIR [--row NAME] [--final]
"""

import argparse
import hashlib
import json
import logging
from pathlib import Path

from voice_disorder import load_corpus
from voice_disorder.corpora import find_duplicates, session_table, speaker_groups
from voice_disorder.evaluation import summary_lines
from voice_disorder.evaluation.run import evaluate_model
from voice_disorder.training.folder import RunFolder
from voice_disorder.training.run import run_recipe
from voice_disorder.training.tables import difference, load_table, read_predictions

HARDEST_CHANGES = ("room noise at 25 dB SNR", "8 kHz telephone band")
LABELS = ["healthy", "pathological"]


def split_speakers(corpus):
    """The corpus to choose on, and the one set aside by a hash of each speaker's id."""
    sessions = session_table(corpus)
    groups = speaker_groups(sessions, find_duplicates(corpus))
    hashes = groups.map(lambda name: int(hashlib.sha256(name.encode()).hexdigest(), 16) % 5)
    aside = set(sessions["speaker"][hashes == 0])
    is_aside = [speaker in aside for speaker in corpus["speaker"]]
    return [corpus.select([i for i, x in enumerate(is_aside) if x == side]) for side in (0, 1)]


def describe(row, rows, corpus, output):
    run = output / row.folder_name
    scored = read_predictions(run, "status")
    blocks = json.loads((run / "metrics.json").read_text())["by_corpus"]
    svd, pvqd = blocks["svd"]["metrics"], blocks["pvqd"]["metrics"]
    figures = [svd["auc"], svd["balanced_accuracy"], svd["matched_auc"], pvqd["auc"]]
    cells = [row.name, *(f"{figure['value']:.3f}" for figure in figures)]
    if row.against:
        other = next(each for each in rows if each.name == row.against)
        tables = (read_predictions(output / other.folder_name, "status"), scored)
        change = difference(*(table.query("corpus == 'svd'") for table in tables), "auc", LABELS)
        cells.append(f"{change} against {row.against}")
    if row.recipe.keep_fold_models:
        changed = evaluate_model(corpus, run, run / "evaluation", robustness=True, overwrite=True)
        for name in HARDEST_CHANGES:
            found = changed["robustness"][name]
            cells.append(
                f"{name}: {found['label_changes']:.1%} ({found['low']:.1%}–{found['high']:.1%})"
            )
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--row", action="append", help="only this row, and the one it is against")
    parser.add_argument("--final", action="store_true", help="score the set-aside speakers")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("voice_disorder").setLevel(logging.INFO)
    development, aside = split_speakers(load_corpus(arguments.corpora))
    output, rows = arguments.output, load_table("candidates")
    if arguments.final:
        metrics = evaluate_model(aside, output / rows[-1].folder_name, output / "set-aside")
        print("\n".join(summary_lines(metrics)))
        return
    asked = load_table("candidates", only=arguments.row)
    needed = {name for row in asked for name in (row.name, row.against)}
    for row in rows:
        if row.name in needed and not (output / row.folder_name / "metrics.json").exists():
            folder = RunFolder(output / row.folder_name, row.recipe, overwrite=False)
            run_recipe(development, row.recipe, folder)
    print("| Candidate | SVD AUC | Balanced accuracy | Matched AUC | PVQD AUC | Change |")
    for row in asked:
        print(describe(row, rows, development, output), flush=True)


if __name__ == "__main__":
    main()
