"""The tables of docs/providers.md. Run this file after a change to contracts.toml."""

from pathlib import Path

from promptlint.caching.table import table

PAGE = Path(__file__).parents[2] / "docs/providers.md"
START = "<!-- Generated from promptlint/caching/data/contracts.toml by tests/caching/provider_tables.py. -->\n"
REPAIRS = {"move": "move it last", "split": "split the block, and mark", "message": "use another message"}


def refreshed(page):
    sections = {
        f"Contracts, as of {table().date}": contracts(),
        "Notes and sources": notes(),
        "Models": models(),
        "Platforms": platforms(),
    }
    return page.partition(START)[0] + START + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items())


def contracts():
    return markdown(
        ("contract", "switched on", "minimum", "step", "lifetime", "write", "keys", "repair for a changing value"),
        (
            (
                contract.name,
                switch(contract),
                "by model" if "minimum" in {key for line in lines(name) for key in line} else minimum(contract),
                f"{contract.step:,}" if contract.automatic else "at markers",
                " or ".join(contract.ttls) or (f"{contract.lifetime // 60:,}m" if contract.lifetime else ""),
                " or ".join(f"{factor:g}" for factor in (contract.write, contract.long_write) if factor),
                codes(contract.keys),
                REPAIRS[contract.repair],
            )
            for name, contract in every_contract()
        ),
    )


def notes():
    def source(name):
        text = table().sources[name]
        return f"[{name}]({text})" if text.startswith("https:") else text

    rows = ((each.name, each.note, ", ".join(map(source, each.sources))) for _, each in every_contract())
    return markdown(("contract", "note", "sources"), rows)


def models():
    groups = {}
    for model, line in table().models.items():
        contract = table().contract(line["contract"], line)
        elsewhere = [f"; {on['minimum']:,} on {name}" for name, on in line.get("on", {}).items() if "minimum" in on]
        read = f"{contract.read:g}" if contract.read else ""
        groups.setdefault((contract.name, minimum(contract) + "".join(elsewhere), read), []).append(model)
    return markdown(("ids", "contract", "minimum", "read"), ((codes(ids), *row) for row, ids in groups.items()))


def platforms():
    rows = (
        (codes((name, *each.names)), codes(each.hosts) or ", ".join(f"port {port} (a guess)" for port in each.ports))
        for name, each in table().platforms.items()
    )
    return markdown(("names and prefixes", "in `base_url`"), rows)


def every_contract():
    return [(name, table().contract(name)) for name in table().contracts]


def lines(name):
    """The models of a contract, and of those that it is like."""
    like = table().contracts[name].get("like")
    return [line for line in table().models.values() if line["contract"] == name] + (lines(like) if like else [])


def switch(contract):
    markers = f"`{contract.dialect}`"
    return {"required": markers, "optional": f"always, and {markers}"}.get(contract.markers, "always")


def minimum(contract):
    lowest = f" (lowest stated: {contract.lowest_minimum:,})" if contract.lowest_minimum != contract.minimum else ""
    return f"{contract.minimum:,}{lowest}"


def codes(names):
    return ", ".join(f"`{name}`" for name in names)


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
