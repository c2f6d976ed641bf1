"""What pretrained vectors buy the evidence reader when there are few rows."""

from common import chosen_sets, load, parser, print_header, print_row

import larm

ROWS = 1000


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--vectors", nargs="+", required=True, metavar="SOURCE")
    arguments = options.parse_args()
    print_header("set", "no vectors", *(source.rpartition("/")[2] for source in arguments.vectors))
    for folder in chosen_sets(arguments):
        train, test, cells = load(folder, "train").take(range(ROWS)), load(folder, "test"), []
        for vectors in [None, *arguments.vectors]:
            classifier = larm.Classifier(vectors=vectors).fit(*train)
            early, whole = classifier.score(*test), classifier.set_params(tolerance=0).score(*test)
            cells.append(f"{100 * early:.1f} ({100 * whole:.1f})")
        print_row(folder.name, *cells)


if __name__ == "__main__":
    main()
