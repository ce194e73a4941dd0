// See MODULE_ENTRY in loader.js.
