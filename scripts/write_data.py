"""Write the small sets that scikit-learn bundles as svmlight files: write_data.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from sklearn import datasets

SETS = {
    "iris": datasets.load_iris(return_X_y=True),
    "breast-cancer": datasets.load_breast_cancer(return_X_y=True),
    "diabetes": datasets.load_diabetes(return_X_y=True, scaled=False),
}


def main(folder: Path) -> None:
    for name, (features, labels) in SETS.items():
        held_out = np.arange(len(labels)) % 4 == 3
        for part, rows in (("train", ~held_out), ("test", held_out)):
            with open(folder / f"{name}.{part}.svm", "w") as out:
                for label, row in zip(labels[rows], features[rows], strict=True):
                    print(f"{label:g}", *(f"{j}:{value:g}" for j, value in enumerate(row, 1) if value), file=out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
