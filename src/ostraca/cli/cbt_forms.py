"""Lets every option be written in `cbt`'s way too: `prefix=a` for `--prefix a`."""

import click

from ostraca.model.errors import InvalidArgument

_TRUTHS = dict.fromkeys(["1", "t", "true"], True) | dict.fromkeys(["0", "f", "false"], False)


# Of cbt's flags before the verb, these say how to reach Google's service, and have no use here.
_IDLE_FLAGS = ["creds", "timeout", "admin-endpoint", "data-endpoint", "user-agent"]
_FLAGS = ["project", "instance", "data", "server", "cert-file"]


def truth(name: str, value: str | None) -> bool:
    if value and value.lower() not in _TRUTHS:
        raise InvalidArgument(f"{name}= takes true or false, not {value!r}")
    return _TRUTHS[(value or "false").lower()]


def split_flags(args: list[str]) -> tuple[dict[str, str], list[str]]:
    """The flags that come first, as `-name value` or `-name=value`, and the words after them."""
    flags, words = {}, list(args)
    while words and words[0].startswith("-"):
        word = words.pop(0)
        name, equals, value = word.lstrip("-").partition("=")
        if name not in _FLAGS + _IDLE_FLAGS or not (equals or words):
            raise InvalidArgument(
                f"{word} is not a command. Options go after it: ostraca ls --data DIR"
            )
        flags[name] = value if equals else words.pop(0)
    if not words:
        raise InvalidArgument("name a command, such as ls")
    return {name: flags[name] for name in _FLAGS if name in flags}, words


def as_options(command: click.Command, args: list[str]) -> list[str]:
    options = {name: p for p in command.params if isinstance(p, click.Option) for name in p.opts}
    # The first words are names and row keys, whatever they look like.
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    fixed = sum(p.required and p.nargs == 1 for p in arguments)
    takes_more = len(arguments) > fixed
    result: list[str] = []
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        option = options.get(f"--{name}")
        if word == "--":
            result += [word, *words]
        elif word.startswith("-") and word != "-":
            result.append(word)
            takes_value = word in options and not options[word].is_flag
            if takes_value and (following := next(words, None)) is not None:
                result.append(following)
        elif fixed > 0 or not equals or (option is None and takes_more):
            fixed -= 1
            result.append(word)
        elif option is None:
            known = ", ".join(f"{it[2:]}=" for it in options if it.startswith("--"))
            raise InvalidArgument(f"{command.name} has no option {name}=. It has {known}")
        elif not option.is_flag:
            result += [f"--{name}", value]
        elif truth(name, value):
            result.append(f"--{name}")
        else:
            result += option.secondary_opts[:1]
    return result
