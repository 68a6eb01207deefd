#!/usr/bin/env bash
# Blurs every person that the model finds in a video, into an MP4 with the same sound and timing.
#   ./run examples/hide-people.sh MODEL VIDEO OUT.mp4 [blur|pixelate|fill]
set -euo pipefail
(($# == 3 || $# == 4)) || { echo "Usage: $0 MODEL VIDEO OUT.mp4 [blur|pixelate|fill]" >&2; exit 2; }
[[ ${4-blur} =~ ^(blur|pixelate|fill)$ ]] || { echo "The mode must be blur, pixelate or fill." >&2; exit 2; }
[[ ! $2 -ef $3 ]] || { echo "The result would overwrite the video. Give it another name." >&2; exit 2; }

no_video() { echo "$1 holds no video that GStreamer can read." >&2; exit 1; }

[[ -f $2 ]] || { echo "There is no file at $2." >&2; exit 1; }
tracks=$(LC_ALL=C gst-discoverer-1.0 --verbose "$2")
grep -qE '^ +video( #[0-9]+)?: ' <<<"$tracks" || no_video "$2"

# mp4mux corrupts a frame when the size changes, so all are scaled to the first frame's. x264enc needs even sides.
first=$(gst-launch-1.0 --verbose filesrc location="$2" ! decodebin ! videoconvertscale \
  ! 'video/x-raw,width=[2,16384,2],height=[2,16384,2]' ! fakesink name=first num-buffers=1)
size=$(grep -m1 'first.GstPad:sink: caps' <<<"$first" | grep -oE '(width|height|pixel-aspect-ratio)=[^,]+' | paste -sd,) ||
  no_video "$2"

# Cover art may show a person. Every track carries it as a tag, which can only be removed together with the other tags.
untag=()
! grep -qE '^ +(preview )?image: ' <<<"$tracks" ||
  untag=(! taginject scope=global merge-mode=replace-all tags=encoder=gst-torch)

# A muxer waits for ever on a branch that gets no data, so there is one for each sound track that exists. AAC is copied,
# and the rest become AAC. Their queues have no limit, since the video lags by the encoder's whole lookahead.
sound=()
while read -r track; do
  coding=(audio/x-raw ! audioconvert ! audioresample ! avenc_aac bitrate=192000)
  [[ ! $track =~ audio/mpeg,.*stream-format=.string.(raw|adts) ]] || coding=(audio/mpeg ! aacparse)
  sound+=(in. ! "${coding[@]}" "${untag[@]}" ! queue max-size-buffers=0 max-size-bytes=0 max-size-time=0 ! out.)
done < <(grep -E '^ +audio( #[0-9]+)?: ' <<<"$tracks")

exec gst-launch-1.0 --eos-on-shutdown \
  filesrc location="$2" ! decodebin name=in caps='video/x-raw(ANY);audio/x-raw;audio/mpeg,mpegversion={2,4},stream-format={raw,adts}' \
  ! torchdetect model="$1" classes=person threshold=0.1 \
  ! torchoverlay mode="${4-blur}" "${untag[@]}" \
  ! videoconvertscale ! "video/x-raw,$size" \
  ! x264enc speed-preset=veryfast pass=qual vbv-buf-capacity=0 \
  ! mp4mux name=out ! filesink location="$3" \
  "${sound[@]}"
