"""A few fixed files, and citations of each kind in them. Releases saved anchors of this text."""

import msgspec

from tests.checkout.anchors.sandbox import Sandbox

FILES = {
    "src/billing.py": '''\
"""Invoices and refunds."""

import decimal

# The payment provider bans a client after five tries.
RETRY_LIMIT = 3


class Invoice:
    def total(self, items):
        amount = sum(item.price for item in items)  # In cents.
        if amount > 5000:
            amount -= rebate(amount, "größer")
        return round_to_cents(amount, mode="half even")

    def refund(self, order):
        ledger.append(order.reversed())
        notify_customer(order.customer)

    def cancel(self, order):
        release_stock(order.items)
        notify_customer(order.customer)
''',
    "web/client.ts": """\
export const API_VERSION = "2.14.0";

export async function fetchCart(id: string): Promise<Cart> {
  const response = await fetch(`/carts/${id}`, { timeout: 2500 });
  return response.json();
}
""",
    "deploy/values.yaml": "api:\n  version: 2.14.0\n  replicas: 4\nworker:\n  queue: invoices\n",
    "docs/releasing.md": """\
# Releasing

Tag the commit on the main branch, and push the tag.
The pipeline then builds the image and signs it.

## Rolling back

Deploy the previous tag by hand, and tell the team on call.
Never delete a tag that was published.
""",
    ".nvmrc": "22.11.0\n",
}
# Each place, with a change that breaks it: the file, the old text and the new.
PLACES = {
    "src/billing.py:5": ("src/billing.py", "five tries", "nine tries"),
    "src/billing.py:6": ("src/billing.py", "= 3", "= 4"),
    "src/billing.py:11-14": ("src/billing.py", "> 5000", "< 5000"),
    "src/billing.py:22": (
        "src/billing.py",
        "items)\n        notify_customer(order.customer)",
        "items)",
    ),
    "web/client.ts:3-6": ("web/client.ts", "2500", "9000"),
    "deploy/values.yaml:3": ("deploy/values.yaml", "replicas: 4", "replicas: 2"),
    "docs/releasing.md:8-9": ("docs/releasing.md", "Never", "Always"),
    "docs/releasing.md": ("docs/releasing.md", FILES["docs/releasing.md"], "Moved to the wiki.\n"),
    ".nvmrc": (".nvmrc", "22.11.0", "24.1.0"),
    "deploy": None,
}
SYNCED = ("web/client.ts:1", "deploy/values.yaml:2")


def checkout(root):
    sandbox = Sandbox(root)
    for path, text in FILES.items():
        sandbox.write(path, text.encode())
    return sandbox


def captured(root):
    sandbox = checkout(root)
    citations = sandbox.cite_all(*PLACES) + sandbox.cite_all(*SYNCED, sync=True)
    return [msgspec.json.encode(each).decode() for each in citations]
