// Turns a snippet into scripts whose declarations are globals, which a later snippet may make
// again. Every token keeps its line. Runs confined.
'use strict';

const { Number, Object } = globalThis;
/** As long as `import`, which it replaces: a script has no imports of its own. */
const IMPORT = '$mport';
const OPTIONS = {
  ecmaVersion: 'latest',
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowReturnOutsideFunction: true,
  allowHashBang: true,
  locations: true,
};

/** @param {string} text */
const blank = (text) => text.replace(/[^\n\r\u2028\u2029]/g, ' ');
/** @param {any} node */
const nameOf = (node) => node.name ?? node.value;

/**
 * @param {any} pattern
 * @returns {string[]}
 */
function boundNames(pattern) {
  if (!pattern) return [];
  if (pattern.type === 'Identifier') return [pattern.name];
  const inner = pattern.value ?? pattern.left ?? pattern.argument;
  return (pattern.properties ?? pattern.elements ?? [inner]).flatMap(boundNames);
}

class Rewriter {
  /** @param {string} source */
  constructor(source) {
    this.source = source;
    /** @type {{start: number, end: number, text: string}[]} */
    this.edits = [];
    /** @type {string[]} */
    this.names = [];
    /** @type {{from: string, type?: string, bindings: [string, string | null][]}[]} */
    this.imports = [];
    /** @type {any[]} */
    this.functions = [];
  }

  /**
   * Without `end`, it inserts.
   * @param {string} text
   * @param {number} start
   */
  put(text, start, end = start) {
    const padding = blank(this.source.slice(start, end));
    const kept = padding.replace(/^ +/, (spaces) => spaces.slice(text.length));
    this.edits.push({ start, end, text: text + kept });
  }

  /** The rewritten text of a part of the source. */
  text(from = 0, to = this.source.length) {
    let text = '';
    for (const { start, end, text: replacement } of this.edits.sort((a, b) => a.start - b.start)) {
      text += this.source.slice(from, start) + replacement;
      from = end;
    }
    return text + this.source.slice(from, to);
  }

  /**
   * @param {any} node
   * @param {boolean} isHead of a for-in or for-of loop
   */
  assignInstead(node, isHead) {
    const { declarations, start, kind } = node;
    const isPattern = declarations[0].id.type !== 'Identifier';
    this.names.push(...declarations.flatMap((/** @type {any} */ one) => boundNames(one.id)));
    // A statement cannot start with a brace, and a bracket would continue the one before.
    this.put(isPattern && !isHead ? '0,' : '', start, start + kind.length);
    for (const { init, end } of declarations) if (!init && kind === 'let') this.put('=void 0', end);
  }

  /**
   * @param {any} node
   * @param {any} parent
   * @param {boolean} isInFunction
   */
  visit(node, parent, isInFunction) {
    if (this.functions.at(-1) === node) return;
    if (node.type === 'ImportExpression' || node.meta?.name === 'import')
      this.put(IMPORT, node.start, node.start + IMPORT.length);
    if (node.kind === 'var' && !isInFunction) {
      this.assignInstead(node, parent.left === node);
      if (parent.left !== node && parent.init !== node) this.close(node);
    }
    const hides = isInFunction || /Function|StaticBlock/.test(node.type);
    for (const child of Object.values(node).flat())
      if (typeof child?.type === 'string') this.visit(child, node, hides);
  }

  /** @param {any} node a statement that the next line must not continue */
  close(node) {
    if (this.source[node.end - 1] !== ';') this.put(';', node.end);
  }

  /** @param {any} node */
  addImport(node) {
    /** @type {[string, string | null][]} */
    const bindings = node.specifiers.map((/** @type {any} */ { type, local, imported }) => [
      local.name,
      imported ? nameOf(imported) : type === 'ImportDefaultSpecifier' ? 'default' : null,
    ]);
    const type = node.attributes?.find((/** @type {any} */ one) => nameOf(one.key) === 'type');
    this.names.push(...bindings.map(([local]) => local));
    this.imports.push({ from: node.source.value, type: type?.value.value, bindings });
  }

  /** @param {any} node a statement at the top level */
  declare(node) {
    if (/^(Import|Export).*Declaration$/.test(node.type)) {
      const { declaration } = node;
      const isValue = declaration && !declaration.id && !declaration.declarations;
      if (node.type === 'ImportDeclaration') this.addImport(node);
      this.put(isValue ? ';0,' : ';', node.start, declaration?.start ?? node.end);
      if (isValue) this.close(node);
      else if (declaration) this.declare(declaration);
    } else if (node.type === 'FunctionDeclaration') {
      this.names.push(node.id.name);
      this.functions.push(node);
      this.put(';', node.start, node.end);
    } else if (node.type === 'ClassDeclaration') {
      this.names.push(node.id.name);
      this.put(`${node.id.name}=`, node.start);
      this.close(node);
    } else if (node.kind === 'let' || node.kind === 'const') {
      this.assignInstead(node, false);
      this.close(node);
    }
  }
}

/**
 * @param {any} acorn
 * @param {string} source
 */
function parse(acorn, source) {
  try {
    return acorn.parse(source, OPTIONS);
  } catch (error) {
    // Only a module may have `using` at its top level.
    if (!/\busing\b/.test(source)) throw error;
    return acorn.parse(source, { ...OPTIONS, sourceType: 'module' });
  }
}

/**
 * The last script gives a function, which resolves to `{$: the final expression's value}`.
 * @param {any} acorn
 * @param {string} source
 */
function rewrite(acorn, source) {
  const program = parse(acorn, source);
  const rewriter = new Rewriter(source);
  const last = program.body.findLast((/** @type {any} */ node) => node.type !== 'EmptyStatement');
  const isStrict = program.body.some((/** @type {any} */ node) => node.directive === 'use strict');
  const mode = isStrict ? '"use strict";' : '';

  if (source.startsWith('#!')) rewriter.put('//', 0, 2);
  for (const node of program.body) {
    if (node === last && node.type === 'ExpressionStatement')
      rewriter.put(';return{$:(', node.start);
    rewriter.declare(node);
    rewriter.visit(node, program, false);
  }
  if (last?.type === 'ExpressionStatement')
    rewriter.put(')}', last.end - Number(source[last.end - 1] === ';'));

  // On their own, functions are hoisted, and see each other's later versions.
  const scripts = rewriter.functions.map((node) => {
    const alone = new Rewriter(source);
    const { line, column } = node.loc.start;
    alone.visit(node, program, true);
    const text = mode + alone.text(node.start, node.end);
    return { text, lineOffset: line - 1, columnOffset: column - mode.length };
  });
  const head = `(async()=>{${mode}`;
  const text = `${head}${rewriter.text()}\n})`;
  scripts.push({ text, lineOffset: 0, columnOffset: -head.length });
  const endsInCall = last?.expression?.type === 'CallExpression';
  return { names: rewriter.names, imports: rewriter.imports, scripts, endsInCall };
}

module.exports = { IMPORT, rewrite };
