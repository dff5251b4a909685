from video_context.cli.main import main

main(prog_name="video-context")
