directory: [modules, examples]
framework: [terraform]
compact: true
quiet: true
skip-download: true
