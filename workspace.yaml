load_from:
  - python_module:
      module_name: toolwear_assets.definitions
      location_name: toolwear
