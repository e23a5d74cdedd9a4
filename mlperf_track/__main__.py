from mlperf_track.cli import main

main(prog_name="mlperf-track")
