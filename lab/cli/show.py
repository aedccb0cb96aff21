"""The `lab show` command, which prints a case's pins, signature and variants."""

import textwrap

from lab.cli import options
from lab.cli.output import print_json, say, say_fields


def command(
    target: options.Target, variant: options.Variant = None, as_json: options.Json = False
) -> None:
    """Show a case's pinned versions, failure signature, deviations, variants and script."""
    from lab.case.lookup import find_case
    from lab.case.variants import command_line, variant_of
    from lab.outcome.describe import describe
    from lab.python_source import decode_script
    from lab.settings import load_settings
    from lab.trial.record import current_signature

    settings = load_settings()
    case = find_case(target, settings)
    if not case.files:
        from lab.trial.tvm_tests import case_from_history

        case = case_from_history(case, settings, "latest")
    spec, shown = case.spec, variant_of(case, variant)
    script = decode_script(case.read(shown.script), shown.script)
    if as_json:
        extra = {"case": case.name, "path": case.path, "variant": shown.name, "source": script}
        print_json(spec.model_dump(mode="json") | extra)
        return
    pins = shown.pins.model_dump(mode="json", exclude_defaults=True)
    seen, fix, signature = spec.confirmed, spec.fix, current_signature(settings, case, shown)
    confirmed = f"{seen.date}, TVM {seen.tvm}, {seen.where}" if seen else "not yet confirmed"
    variants = (f"{name}: {other.description or ''}" for name, other in spec.variants.items())
    say(f"{case.name}: {spec.title}")
    say_fields(
        ("report", spec.report),
        ("about", textwrap.fill(spec.description or "", 86)),
        ("path", str(case.path)),
        ("pins", "\n".join(f"{name} = {_format_pin(value)}" for name, value in pins.items())),
        ("command", command_line(case, shown)),
        ("files", ", ".join(name for name in case.files if name != shown.script)),
        ("device", shown.device),
        ("signature", describe(signature) if signature else None),
        ("expects", shown.expect),
        ("fix", ", ".join(value for _, value in fix or () if value)),
        ("confirmed", confirmed),
        *(("needs", f"{need.file}, from {need.source}") for need in shown.needs),
        *(("deviation", textwrap.fill(str(d), 86)) for d in shown.deviations),
        *(("variant", textwrap.fill(text, 86)) for text in variants),
    )
    say(f"\n# {shown.script}\n{script.rstrip()}")


def _format_pin(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    return ", ".join(value) if isinstance(value, list) else str(value)
