#!/usr/bin/env bash
# Counts people through the doors that several cameras see, and sends each event to an MQTT broker.
#   ./run examples/count-doors.sh MODEL mqtt://HOST/TOPIC NAME CAMERA ZONES [NAME CAMERA ZONES]...
# CAMERA is an rtsp:// address or a video file. ZONES is a file like zones.json, beside this one.
set -euo pipefail
(($# >= 5 && $# % 3 == 2)) ||
  { echo "Usage: $0 MODEL mqtt://HOST/TOPIC NAME CAMERA ZONES [NAME CAMERA ZONES]..." >&2; exit 2; }
model=$1 broker=$2
shift 2

pipeline=()
while (($#)); do
  source=(torchcamerasrc uri="$2") async=false
  # A file's sink must preroll. If decodebin is the only asynchronous element, the pipeline may never post EOS.
  [[ $2 == *://* ]] || source=(filesrc location="$2" ! decodebin) async=true
  pipeline+=("${source[@]}" ! torchdetect model="$model" classes=person ! torchtrack ! torchzones config="$3"
    ! torchpublish location="$broker" content=events stream-name="$1" ! fakesink async="$async")
  shift 3
done
exec gst-launch-1.0 --eos-on-shutdown "${pipeline[@]}"
