"""How `serve` and `wrap` are told to get their approvals."""

import click

approve_option = click.option(
    "--approve",
    type=click.Choice(["store", "client"]),
    default="store",
    help="Leave requests in the store (the default), or ask the client's user by elicitation.",
)
wait_option = click.option(
    "--wait",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=30,  # well inside the minute after which many clients give up on a call
    show_default=True,
    help="How long a call waits for a decision in the store before it is pending.",
)
