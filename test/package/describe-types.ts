/**
 * Prints the types reachable from a package's entries in a canonical form. It does not depend on comments, file
 * names, the order of declarations, members and unions, or the names of parameters and of non-exported types.
 */
import ts from '@typescript/typescript6';

/** `entryPaths` maps each import specifier to its declaration file. */
export function describeTypes(entryPaths: Record<string, string>): string {
  const options = { module: ts.ModuleKind.NodeNext, noLib: true, types: [] };
  const program = ts.createProgram(Object.values(entryPaths), options);
  const checker = program.getTypeChecker();
  const resolveAlias = (symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;

  /** Exported symbols have their public name. Any other is named after the first member that refers to it. */
  const labels = new Map<ts.Symbol, string>();
  let currentMember = '';

  function getLabel(symbol) {
    if (!labels.has(symbol)) {
      const prefix = `«${currentMember.replace(/[«»]/g, '')}#`;
      const count = labels
        .values()
        .filter((label) => label.startsWith(prefix))
        .toArray().length;
      labels.set(symbol, `${prefix}${count + 1}»`);
    }
    return labels.get(symbol);
  }

  function printIdentifier(node) {
    const found = checker.getSymbolAtLocation(node);
    const symbol = found && resolveAlias(found);
    const declaration = symbol?.declarations?.[0];
    if (!declaration) return node.text;
    if (ts.isParameter(declaration))
      return node.text === 'this' ? 'this' : `arg${declaration.parent.parameters.indexOf(declaration)}`;
    if (ts.isTypeParameterDeclaration(declaration))
      return `T${listTypeParameters(declaration).indexOf(declaration)}`;
    const isTopLevel = ts.isSourceFile(declaration.parent) || ts.isVariableDeclaration(declaration);
    return isTopLevel && !declaration.getSourceFile().fileName.includes('/node_modules/')
      ? getLabel(symbol)
      : node.text;
  }

  function printNode(node): string {
    if (ts.isIdentifier(node)) return printIdentifier(node);
    if (ts.isUnionTypeNode(node)) return node.types.map(printNode).sort().join(' | ');
    if (ts.isTypeLiteralNode(node)) return `{ ${sortMembers(node).map(printNode).join('; ')} }`;
    if (ts.isObjectBindingPattern(node)) return `arg${node.parent.parent.parameters.indexOf(node.parent)}`;
    if (node.getChildCount() === 0) return node.getText();
    return printChildren(node.getChildren());
  }

  function printChildren(children) {
    return children
      .filter((child) => !ts.isJSDoc(child))
      .map(printNode)
      .filter((text) => !['', ';', 'declare', 'export'].includes(text))
      .join(' ')
      .replace(/ (?=[,.)\]<>]|\[ ?\])|(?<=[.([<]) |(?<=\w) (?=\? ?:|[:(])|(?<=[)?]) (?=:)/g, '');
  }

  function printDeclaration(declaration, label) {
    currentMember = label;
    if (!declaration.members) return printNode(declaration);
    const children = declaration.getChildren();
    const header = printChildren(
      children.slice(
        0,
        children.findIndex(({ kind }) => kind === ts.SyntaxKind.OpenBraceToken),
      ),
    );
    const members = sortMembers(declaration).map((member) => {
      currentMember = `${label}.${getMemberName(member)}`;
      return `  ${printNode(member)}\n`;
    });
    return `${header} {\n${members.join('')}}`;
  }

  const sections = Object.keys(entryPaths)
    .sort()
    .map((specifier) => {
      const module = checker.getSymbolAtLocation(program.getSourceFile(entryPaths[specifier]));
      const exported = checker.getExportsOfModule(module).toSorted((a, b) => compareText(a.name, b.name));
      for (const symbol of exported) labels.getOrInsert(resolveAlias(symbol), symbol.name);
      return [`entry ${specifier}`, ...exported.map(({ name }) => name)].join('\n  ');
    });
  // The iteration also visits the labels that printing adds.
  for (const [symbol, label] of labels)
    sections.push(symbol.declarations.map((declaration) => printDeclaration(declaration, label)).join('\n'));
  return `${sections.join('\n\n')}\n`;
}

const compareText = (a, b) => Number(a > b) - Number(a < b);
const getMemberName = (member) => member.name?.getText() ?? '()';

/** The sort is stable, so overloads keep their order, which matters to callers. */
function sortMembers({ members }) {
  return members
    .filter((member) => !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Private))
    .toSorted((a, b) => compareText(getMemberName(a), getMemberName(b)));
}

/** The type parameters that the ancestors of `node` declare, outermost first. */
function listTypeParameters(node) {
  if (!node.parent) return [];
  const { parent } = node;
  const declared = ts.isConditionalTypeNode(parent)
    ? listInferred(parent.extendsType)
    : (parent.typeParameters ?? (ts.isMappedTypeNode(parent) ? [parent.typeParameter] : []));
  return [...listTypeParameters(parent), ...declared];
}

function listInferred(node) {
  return ts.isInferTypeNode(node) ? [node.typeParameter] : node.getChildren().flatMap(listInferred);
}
