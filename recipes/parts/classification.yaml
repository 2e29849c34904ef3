# The six diagnoses with the most patients, on sessions that all have the same recordings.
target: diagnosis
classes: 6
same_recordings: true
