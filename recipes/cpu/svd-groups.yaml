# SVD's diagnoses in three clinical groups. The grouping is model-labelled: no clinician has
# checked it. A session with a diagnosis outside its group is left out.
extends: [detection.yaml, ../parts/plain.yaml]
folds: 10
expert: {periodicity: 1.5}
target: diagnosis
classes:
  functional: [
    Funktionelle Dysphonie, Hyperfunktionelle Dysphonie, Hypofunktionelle Dysphonie,
    Hypotone Dysphonie, Juvenile Dysphonie, Psychogene Dysphonie, Psychogene Aphonie,
    Psychogene Mikrophonie, Dysodie, Phonasthenie, Hyperasthenie, Mutatio, Mutationsfistelstimme]
  lesion: [
    Laryngitis, Monochorditis, Reinke Ödem, Stimmlippenpolyp, Phonationsknötchen, Cyste, Fibrom,
    Papillom, Granulom, Intubationsgranulom, Intubationsschaden, Kontaktpachydermie, Leukoplakie,
    Carcinoma in situ, Stimmlippenkarzinom, Kehlkopftumor]
  neurological: [
    Rekurrensparese, N. laryngeus superior Läsion, Spasmodische Dysphonie,
    Zentral-laryngale Bewegungsstörung, Bulbärparalyse, Amyotrophe Lateralsklerose,
    Morbus Parkinson]
# One expert, so that a missing recording cannot give a group away.
experts: [vowel]
