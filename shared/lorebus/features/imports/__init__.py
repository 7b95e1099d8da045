"""Import instruction files, other tools' stores and exports, and write exports.

To read another tool's JSON store, recognise its records in `foreign_facts` of `json_stores.py`, and
return what each of them says. For a store in Markdown, write a reader in `note_stores.py`,
and choose it in `sources.py`. Add a sample to `tests/features/imports/imports.json`.

For a new kind of instruction file, add its path to `_FILE` in `instructions/documents.py`, the
clients that load it to `instructions/clients.py`, and its name to `_LIKELY_PATHS` in
`instructions/sync.py`.
"""
