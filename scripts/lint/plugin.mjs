// An oxlint plugin whose one rule enforces layers.mjs.
import { posix, sep } from 'node:path';
import { DEEP_IMPORTS, LAYERS, PACKAGE_DEPENDENCIES } from './layers.mjs';

const SOURCE_PATH = /^(?:.*\/)?(?<packageName>[\w-]+)\/src\/(?<entry>[^/]+)/;

function getLayerIndex(layers, entry) {
  return layers.indexOf(layers.includes(entry) || !entry.endsWith('.ts') ? entry : '*');
}

/** Returns the reason why the file at `path` may not import `specifier`, or undefined. */
export function findViolation(path, specifier) {
  const { packageName, entry } = SOURCE_PATH.exec(path).groups;
  const [, importedPackage, deepPath] = /^@aoicast\/([\w-]+)(\/.+)?$/.exec(specifier) ?? [];
  if (importedPackage) {
    if (!PACKAGE_DEPENDENCIES[packageName]?.includes(importedPackage))
      return `The package ${packageName} may not import ${importedPackage}.`;
    const isAllowed = !deepPath || DEEP_IMPORTS[specifier]?.test(path);
    return isAllowed ? undefined : `Import @aoicast/${importedPackage} through its index.ts.`;
  }
  if (!specifier.startsWith('.')) return undefined;

  const targetPath = posix.join(posix.dirname(path), specifier);
  const target = SOURCE_PATH.exec(targetPath)?.groups;
  // `aoicast demo` runs the arena's bots.
  if (packageName === 'cli' && target?.packageName === 'arena') return undefined;
  if (target?.packageName !== packageName) return `${specifier} is outside the package ${packageName}.`;
  const layers = LAYERS[packageName] ?? ['*'];
  const [index, targetIndex] = [entry, target.entry].map((name) => getLayerIndex(layers, name));
  if (index < 0 || targetIndex < 0)
    return `${index < 0 ? entry : target.entry} is not a layer of ${packageName}.`;
  return targetIndex > index
    ? `In ${packageName}, ${entry} may not import the higher layer ${target.entry}.`
    : undefined;
}

const importDirection = {
  create(context) {
    function checkImport({ source }) {
      const violation =
        typeof source?.value === 'string' &&
        findViolation(context.filename.replaceAll(sep, '/'), source.value);
      if (violation) context.report({ node: source, message: `${violation} See scripts/lint/layers.mjs.` });
    }
    return {
      ImportDeclaration: checkImport,
      ImportExpression: checkImport,
      ExportAllDeclaration: checkImport,
      ExportNamedDeclaration: checkImport,
    };
  },
};

export default { meta: { name: 'aoicast' }, rules: { 'import-direction': importDirection } };
