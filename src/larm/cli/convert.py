from larm.cli import options
from larm.cli.info import megabytes
from larm.cli.outputs import check_output
from larm.cli.terminal import print_table, progress_bar


def convert(model: options.ModelPath, output: options.ModelOutput) -> None:
    """Write a fastText model as a .larm file, which is often far smaller and starts faster."""
    from larm.model.model import convert as convert_file

    check_output(output, model)
    with progress_bar() as progress:
        progress("Converting", 0, 0)
        convert_file(model, output)
    print_table([[str(path), megabytes(path)] for path in (model, output)])
