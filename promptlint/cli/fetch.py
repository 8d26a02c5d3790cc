"""`promptlint fetch`: the only command that uses the network."""

import click

from promptlint.config import SetupError


@click.command()
@click.argument("model")
@click.option("--revision", metavar="REV", help="A branch, tag or commit of the model's repository.")
def fetch(model: str, revision: str | None) -> None:
    """Download an open model's tokenizer and chat template.

    MODEL is a repository on huggingface.co, such as HuggingFaceTB/SmolLM2-135M-Instruct. No weights are downloaded.
    For a gated model, set HF_TOKEN.
    """
    from promptlint.caching.download import DownloadError, download

    try:
        folder, has_template = download(model, revision)
    except DownloadError as error:
        raise SetupError(f"can't fetch {model}: {error}") from error
    what = "tokenizer and chat template" if has_template else "tokenizer (it has no chat template)"
    click.echo(f"Saved the {what} of {model} in {folder}")
