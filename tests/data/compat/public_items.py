"""Turns rustdoc's JSON (format 57) for the crate `lazaret` into Rust that uses every public item.

Usage: public_items.py FOLDER > public_items.rs

The folder holds lazaret.json, and the JSON of the internal crates whose items `lazaret` re-exports.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rustdoc import Json, merge

CRATE = merge(Path(sys.argv[1]))
PRELUDE = "Box Clone Copy Default Eq Fn FnMut FnOnce From FromIterator Future Into IntoIterator Iterator Option Ord"
PRELUDE += " PartialEq PartialOrd Result Send Sized String Sync TryFrom Vec AsRef ExactSizeIterator DoubleEndedIterator"
# Rustdoc gives the place where another crate defines an item, which is often private.
EXPORTS = {
    r"^(core|alloc)::": "std::",
    r"^std::(collections|ops|iter|str|future|time|io)::.*::": r"std::\1::",
    r"^serde_core::(de::DeserializeOwned)": r"serde::\1",
    r"^serde_core::.*::": "serde::",
    r"^serde_json::(value|map|error)::": "serde_json::",
    r"^futures_core::(future::BoxFuture)": r"futures::\1",
    r"^futures_core::.*::": "futures::",
    r"^k8s_openapi::_resource::": "k8s_openapi::",
    r"^tokio::runtime::task::error::": "tokio::task::",
    r"^jiff::.*::": "jiff::",
    r"^kube_client::.*::": "kube::",
    r"^kube_core::.*::(HasSpec|HasStatus)": r"kube::core::object::\1",
    r"^kube_core::.*::": "kube::core::",
    r"^k8s_openapi::v1_\d+::(.*)::\w+::(\w+)$": r"k8s_openapi::\1::\2",
    r"^schemars::": "k8s_openapi::schemars::",
    r"^tokio_util::sync::.*::": "tokio_util::sync::",
}
# Callers cannot name these traits, or seldom rely on them.
SKIPPED_TRAITS = {"Drop", "Freeze", "RefUnwindSafe", "StructuralPartialEq", "UnsafeUnpin", "UnwindSafe"}

paths: dict[int, list[str]] = defaultdict(list)
imports: dict[str, str] = {}


def item(number: int) -> Json:
    return CRATE["index"][str(number)]


def variant(tagged: Json) -> tuple[str, Json]:
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def find_paths(module: int, prefix: str) -> None:
    for number in item(module)["inner"]["module"]["items"]:
        kind, inner = variant(item(number)["inner"])
        if kind == "use" and inner["is_glob"]:
            find_paths(inner["id"], prefix)
            continue
        name, number = (inner["name"], inner["id"]) if kind == "use" else (item(number)["name"], number)
        if "module" in item(number)["inner"]:
            find_paths(number, f"{prefix}{name}::")
        else:
            paths[number].append(prefix + name)


def is_third_party(number: str) -> bool:
    return number in CRATE["paths"] and not CRATE["paths"][number]["path"][0].startswith("lazaret")


def name_of(number: int) -> str:
    if number in paths:
        return paths[number][0]
    path = "::".join(CRATE["paths"][str(number)]["path"])
    if not is_third_party(str(number)):
        sys.exit(f"{path} is part of a public signature, but `lazaret` does not export it")
    for pattern, replacement in EXPORTS.items():
        path = re.sub(pattern, replacement, path)
    name = path.rpartition("::")[2]
    if name in ("Error", "Result") and path != "std::result::Result":
        return path
    if path.startswith("std::") and name in PRELUDE.split():
        return name
    return name if imports.setdefault(name, path) == path else path


def show_path(path: Json) -> str:
    kind, args = variant(path["args"] or "none")
    if kind == "parenthesized":
        return f"{name_of(path['id'])}({', '.join(map(show, args['inputs']))}){returns(args['output'])}"
    parts = []
    if kind == "angle_bracketed":
        parts = [arg.get("lifetime") or show(arg["type"]) for arg in args["args"]]
        parts += [f"{bound['name']} = {show(bound['binding']['equality']['type'])}" for bound in args["constraints"]]
    return name_of(path["id"]) + angled(parts)


def angled(parts: list[str]) -> str:
    return f"<{', '.join(parts)}>" if parts else ""


def returns(output: Json) -> str:
    return f" -> {show(output)}" if output else ""


def show_bounds(bounds: Json) -> str:
    def one(kind: str, bound: Json) -> str:
        if kind == "trait_bound":
            return ("?" if bound["modifier"] == "maybe" else "") + show_path(bound["trait"])
        return str(bound)

    return " + ".join(one(*variant(bound)) for bound in bounds if "use" not in bound)


def show(written: Json) -> str:
    kind, inner = variant(written)
    match kind:
        case "primitive" | "generic":
            return str(inner)
        case "resolved_path":
            return show_path(inner)
        case "borrowed_ref":
            target = show(inner["type"])
            target = (
                f"({target})" if variant(inner["type"])[0] in ("dyn_trait", "impl_trait") and "+" in target else target
            )
            return f"&{inner['lifetime'] + ' ' if inner['lifetime'] else ''}{'mut ' * inner['is_mutable']}{target}"
        case "tuple":
            return f"({', '.join(map(show, inner))})"
        case "slice":
            return f"[{show(inner)}]"
        case "array":
            return f"[{show(inner['type'])}; {inner['len']}]"
        case "impl_trait":
            return f"impl {show_bounds(inner)}"
        case "dyn_trait":
            parts = [show_path(part["trait"]) for part in inner["traits"]] + [inner["lifetime"]]
            return "dyn " + " + ".join(filter(None, parts))
        case "qualified_path":
            return f"{show(inner['self_type'])}::{inner['name']}"
    raise ValueError(f"a type of an unknown kind: {written}")


def generics(*declarations: Json) -> tuple[list[str], list[str]]:
    """The parameters' names, lifetimes first, and their bounds."""
    names, bounds = [], []
    for declaration in declarations:
        for param in declaration["params"]:
            details = param["kind"].get("type", {})
            if not details.get("is_synthetic"):
                names.append(param["name"])
                bounds += [f"{param['name']}: {show_bounds(details['bounds'])}"] if details.get("bounds") else []
        for predicate in (predicate["bound_predicate"] for predicate in declaration["where_predicates"]):
            bounds.append(f"{show(predicate['type'])}: {show_bounds(predicate['bounds'])}")
    return sorted(names, key=lambda name: name[0] != "'"), bounds


def where(bounds: list[str]) -> str:
    return f" where {', '.join(bounds)}" if bounds else ""


def call(function: Json, callee: str, owner: str = "Self", *outer: Json) -> str:
    """A function with the same signature, which calls this one."""
    inner = function["inner"]["function"]
    names, bounds = generics(*outer, inner["generics"])
    inputs = [("this" if name == "self" else name, show(written)) for name, written in inner["sig"]["inputs"]]
    inputs = [(name if name.isidentifier() else f"arg{at}", written) for at, (name, written) in enumerate(inputs)]
    output = returns(inner["sig"]["output"])
    # Without `self`, a borrowed result must say which of several arguments it borrows from.
    is_ambiguous = len(re.findall(r"&|'", " ".join(written for _, written in inputs) + owner)) > 1
    if is_ambiguous and inputs and re.match(r"&(mut )?Self", inputs[0][1]) and re.search(r"&(?!')|'_", output):
        names, inputs[0] = ["'s", *names], ("this", inputs[0][1].replace("&", "&'s ", 1))
        output = re.sub(r"&(?!')", "&'s ", output).replace("'_", "'s")
    own_types = [name for name in generics(inner["generics"])[0] if name[0] != "'"]
    body = f"{callee}{'::' + angled(own_types) if own_types else ''}({', '.join(name for name, _ in inputs)})"
    header = inner["header"]
    line = f"{'const ' * header['is_const']}{'async ' * header['is_async']}fn {function['name']}{angled(names)}"
    line += f"({', '.join(map(': '.join, inputs))}){output}{where(bounds)} {{ {body}{'.await' * header['is_async']} }}"
    return re.sub(r"\bSelf\b", owner, line)


def fields(shape: Json) -> tuple[list[tuple[str, str]], bool]:
    """The public fields with their types, and whether there are no others."""
    kind, inner = variant(shape)
    numbers = (inner if kind == "tuple" else inner["fields"]) if inner else []
    found = [(item(at)["name"], show(item(at)["inner"]["struct_field"])) for at in numbers if at is not None]
    return found, None not in numbers and not (isinstance(inner, dict) and inner["has_stripped_fields"])


def uses_of_shape(definition: Json, path: str, this: str, head: str, bounds: str) -> Iterator[str]:
    kind, inner = variant(definition["inner"])
    is_closed = "non_exhaustive" not in definition["attrs"]
    if kind == "struct":
        found, is_whole = fields(inner["kind"])
        if found:
            types, reads = (", ".join(parts) for parts in zip(*((f"&{t}", f"&it.{n}") for n, t in found), strict=True))
            yield f"fn fields{head}(it: {this}){bounds} {{ let _: ({types},) = ({reads},); }}"
        if is_whole and is_closed:
            members = ", ".join(f"{name}: it.{name}" for name, _ in found)
            yield f"fn literal{head}(it: {this}) -> {this}{bounds} {{ {path} {{ {members} }} }}"
        return
    arms = []
    for case in map(item, inner["variants"]):
        shape = variant(case["inner"]["variant"]["kind"])[0]
        found = fields(case["inner"]["variant"]["kind"])[0]
        names = [f"field{name}" if shape == "tuple" else name for name, _ in found]
        listed = ", ".join(names + [".."] * ("non_exhaustive" in case["attrs"]))
        pattern = {"plain": "", "tuple": f"({listed})", "struct": f" {{ {listed} }}"}[shape]
        checks = "".join(f" let _: {written} = {name};" for name, (_, written) in zip(names, found, strict=True))
        arms.append(f"{path}::{case['name']}{pattern} => {{{checks}{' ' * bool(checks)}}}")
    yield f"fn variants{head}(it: {this}){bounds} {{ match it {{ {' '.join(arms + ['_ => {}'] * (not is_closed))} }} }}"


def names_private_item(block: Json) -> bool:
    numbers = re.findall(r'"id": (\d+)', json.dumps([block["trait"], block["for"]]))
    return any(int(at) not in paths and not is_third_party(at) for at in numbers)


def uses_of_type(definition: Json, path: str) -> Iterator[str]:
    inner = variant(definition["inner"])[1]
    names, bounds = generics(inner["generics"])
    yield from uses_of_shape(definition, path, path + angled(names), angled(names), where(bounds))
    traits: dict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for block in (item(number)["inner"]["impl"] for number in inner["impls"]):
        if block["blanket_impl"] or block["is_negative"]:
            continue
        if not block["trait"]:
            owner = show(block["for"])
            for member in map(item, block["items"]):
                callee = f"<{owner}>::{member['name']}" if "<" in owner else f"{owner}::{member['name']}"
                if "function" in member["inner"]:
                    yield call(member, callee, owner, block["generics"])
                else:
                    yield f"const {member['name']}: {show(member['inner']['assoc_const']['type'])} = {callee};".replace(
                        "Self", owner
                    )
        elif block["trait"]["path"] not in SKIPPED_TRAITS and not names_private_item(block):
            names, bounds = generics(block["generics"])
            trait = show_path(block["trait"])
            if block["trait"]["path"] == "Deserialize":
                trait, names = "serde::de::DeserializeOwned", [name for name in names if name != "'de"]
            members = [member for member in map(item, block["items"]) if "assoc_type" in member["inner"]]
            types = ", ".join(f"{it['name']} = {show(it['inner']['assoc_type']['type'])}" for it in members)
            if types:
                trait = f"{trait[:-1]}, {types}>" if trait.endswith(">") else f"{trait}<{types}>"
            trait = re.sub(r"&(?!')", "&'static ", trait)
            bounds = [bound for bound in bounds if "Default" not in bound or names]
            traits[show(block["for"]), angled(names), tuple(bounds)].append(trait)
    for at, ((this, head, given), listed) in enumerate(traits.items()):
        claim = f"{this}: {' + '.join(sorted(listed))}"
        if head:
            # A bound on a generic type is checked only where the function is called.
            types = angled([name for name in head[1:-1].split(", ") if name[0] != "'"])
            check = f"fn has{head}(_: {this}){where([*given, claim])} {{}} has{'::' + types if types else ''}(it)"
            yield f"fn traits{at or ''}{head}(it: {this}){where(list(given))} {{ {check} }}"
        else:
            yield f"fn traits{at or ''}() where {claim} {{}}"


def uses_of_trait(trait: Json, path: str) -> Iterator[str]:
    supertraits = show_bounds(trait["bounds"])
    if supertraits:
        yield f"fn supertraits<T: {path}>() {{ fn has<T: {supertraits}>() {{}} has::<T>() }}"
    if trait["is_dyn_compatible"]:
        yield f"type Object = Box<dyn {path}>;"
    required = []
    for member in map(item, trait["items"]):
        implementor = {"params": [{"name": "This", "kind": {}}], "where_predicates": []}
        line = call(member, f"{path}::{member['name']}", "This", implementor)
        yield line.replace("This", f"This: {path}", 1)
        if not member["inner"]["function"]["has_body"]:
            signature = call(member, "").partition(" { ")[0]
            required.append(re.sub(r"\(this: (&('\w+ )?(mut )?)?Self", r"(\1self", signature) + " { unreachable!() }")
    if required:
        yield f"struct Implementor; impl {path} for Implementor {{ {' '.join(required)} }}"


def uses(number: int) -> Iterator[str]:
    definition, path = item(number), paths[number][0]
    kind, inner = variant(definition["inner"])
    yield from (f"use lazaret::{other} as _;" for other in paths[number][1:])
    match kind:
        case "struct" | "enum":
            yield from uses_of_type(definition, path)
        case "trait":
            yield from uses_of_trait(inner, path)
        case "function":
            yield call(definition, path)
        case "constant":
            yield f"const _: {show(inner['type'])} = {path};"
        case "type_alias":
            yield f"fn alias(it: {path}) -> {show(inner['type'])} {{ it }}"
        case _:
            raise ValueError(f"{path} is an item of an unknown kind: {kind}")


def main() -> None:
    find_paths(CRATE["root"], "")
    lines = []
    for number, (path, *_) in sorted(paths.items(), key=lambda entry: entry[1]):
        lines += [f"mod {path.replace('::', '_')} {{ use super::*;", *(f"    {line}" for line in uses(number)), "}"]
    print("// Written by ../public_items.py from the release's rustdoc. Each module uses one public item.")
    print(f"use lazaret::{{{', '.join(sorted({names[0].partition('::')[0] for names in paths.values()}))}}};")
    print(*(f"use {path};" for path in sorted(imports.values())), *lines, sep="\n")


main()
