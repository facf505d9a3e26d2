# Sourced by scripts/test and benchmarks/run.

# enter_environment FOLDER REQUIREMENTS
# Activates a virtual environment. It is made anew if it has moved, or comes from another Python or other requirements.
enter_environment() {
    local python="${PYTHON:-python3}" origin
    origin="$(echo "$1"; "$python" -c 'import os, sys; print(sys.version, os.path.realpath(sys.executable))'; cat "$2")"
    if [ ! -x "$1/bin/python" ] || [ "$origin" != "$(cat "$1/made-from" 2>/dev/null)" ]; then
        # The real path, since the interpreter may be that of the environment which is about to go.
        "$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')" -m venv --clear "$1"
        "$1/bin/python" -m pip install --quiet --requirement "$2"
        echo "$origin" > "$1/made-from"
    fi
    source "$1/bin/activate"
}
