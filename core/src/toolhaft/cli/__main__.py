from toolhaft.cli import main

main(prog_name="toolhaft")
