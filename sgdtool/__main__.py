from sgdtool.cli.main import run

if __name__ == "__main__":  # a local cluster's workers import this again
    run()
