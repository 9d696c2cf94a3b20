// Credits the packages that a bundle holds: by name at its top, and in full in a file beside it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const NOTICES_FILE = 'THIRD-PARTY-NOTICES.txt';

export function emitLicences() {
  return {
    name: 'licences',
    generateBundle({ dir, file }, bundle) {
      const notices = new Map();
      for (const chunk of Object.values(bundle)) {
        const directories = chunk.moduleIds.map(
          (id) => /^\0?(.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+)/.exec(id)?.[1],
        );
        const packages = [...new Set(directories)].filter(Boolean).sort().map(readPackage);
        const names = packages.map(({ title }) => title).join(', ');
        const credit = names && ` Includes ${names}: see aoicast/${dir ?? dirname(file)}/${NOTICES_FILE}.`;
        chunk.code = `/*! aoicast (MIT).${credit} */\n${chunk.code}`;
        for (const { title, notice } of packages) notices.set(title, `==== ${title}\n\n${notice}\n`);
      }
      const source = [...notices.values()].join('\n');
      this.emitFile({ type: 'asset', fileName: NOTICES_FILE, source });
    },
  };
}

function readPackage(directory) {
  const readText = (file) => readFileSync(join(directory, file), 'utf8').trim();
  const { name, license, author } = JSON.parse(readText('package.json'));
  const file = readdirSync(directory).find((entry) => /^licen[cs]e/i.test(entry));
  return {
    title: `${name} (${license})`,
    notice: file ? readText(file) : `By ${author?.name ?? author}, under the ${license} licence.`,
  };
}
