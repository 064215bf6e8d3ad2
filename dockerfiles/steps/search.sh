# search.sh FOLDER WORD...: succeeds only if no file in the folder has one of the words in its name or its text.
# shellcheck shell=sh
set -eu

folder=$1
shift
for word; do
  if find "$folder" | grep -m1 -wF -e "$word" || grep -rqIwF -e "$word" "$folder"; then exit 1; fi
done
