from sgdtool.cli.main import run

run()
