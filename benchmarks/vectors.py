"""What pretrained vectors buy the evidence reader when there are few rows."""

from common import load, parser, print_header, print_row
from contenders import MINILM

import larm

ROWS = 1000
SETS = "ag_news", "banking77", "imdb"


def main() -> None:
    data = parser(__doc__, has_sets=False).parse_args().data
    sources = None, str(min((data / "glove").iterdir())), MINILM
    print_header("set", "no vectors", "GloVe 6B, 50 dimensions", "all-MiniLM-L6-v2")
    for folder in (data / name for name in SETS):
        train, test, cells = load(folder, "train").take(range(ROWS)), load(folder, "test"), []
        for vectors in sources:
            classifier = larm.Classifier(vectors=vectors).fit(*train)
            cells.append(f"{100 * classifier.score(*test):.1f}")
        print_row(folder.name, *cells)


if __name__ == "__main__":
    main()
