"""What larm raises and warns with."""


class InputError(ValueError):
    """Something that the caller gave cannot be used. The message says what to do."""


class InputTypeError(InputError, TypeError):
    """The input is the wrong kind of thing, such as one string in place of a list."""


class ModelFileError(InputError):
    """A stored model or stream is damaged, foreign, or from a newer version of larm."""


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed. The message holds the command."""


class LarmWarning(UserWarning):
    """larm did the job, but not quite as asked."""


class LarmNotice(LarmWarning):
    """A guess about a file, which the command line announces."""
