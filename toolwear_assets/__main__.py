from toolwear_assets.cli import main

main()
