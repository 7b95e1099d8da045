#!/bin/sh
# Run a script with Python 3.11 or newer, which is not always the one called python3.

for python in "${PYTHON:-python3}" python3.11 python3.12 python3.13 python3.14 python3.15 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' >/dev/null 2>&1; then
        exec "$python" "$@"
    fi
    if [ -n "${PYTHON:-}" ]; then
        echo "PYTHON names $PYTHON, which is not Python 3.11 or newer. Change it or unset it." >&2
        exit 1
    fi
done

echo "lorebus needs Python 3.11 or newer, and there is none on PATH." >&2
echo "Install one, or name it: make demo PYTHON=/path/to/python" >&2
exit 1
