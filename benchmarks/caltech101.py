"""Train and test make_recognizer() on Caltech-101: accuracy, mask IoU and peak memory."""

from _configurations import CONFIGURATIONS, run_caltech
from _protocol import make_parser, print_table, summarize
from _timing import peak_gigabytes


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--per-class", type=int, nargs="+", default=[30], help="training photos")
    parser.add_argument(
        "--masks", type=int, nargs="+", default=[None], help="a class (default: all)"
    )
    parser.add_argument(
        "--models", nargs="+", default=["default"], choices=CONFIGURATIONS, metavar="NAME"
    )
    options = parser.parse_args()

    rows = []
    for per_class in options.per_class:
        for n_masks in options.masks:
            for name in options.models:
                results = [run_caltech(options, name, per_class, s, n_masks) for s in options.seeds]
                setting = [name, str(per_class), "all" if n_masks is None else str(n_masks)]
                rows.append([*setting, summarize(results, "accuracy"), summarize(results, "iou")])
    print_table(["model", "photos a class", "masks a class", "accuracy (%)", "mask IoU"], rows)
    print(f"\nPeak memory: {peak_gigabytes():.1f} GB, without worker processes or cached work")


if __name__ == "__main__":
    main()
