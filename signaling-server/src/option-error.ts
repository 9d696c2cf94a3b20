import { readFile } from 'node:fs/promises';
import { AoicastError, getErrorMessage } from '@aoicast/base';

/** Keeps the option's path apart from the problem, so that the CLI can name its flag instead. */
export class OptionError extends AoicastError {
  readonly option: string;
  readonly problem: string;

  constructor(option: string, problem: string) {
    super('bad-option', `${option} ${problem}`);
    this.option = option;
    this.problem = problem;
  }
}

/** Without the byte order mark that some editors add. */
export async function readOptionFile(option: string, path: string): Promise<string> {
  try {
    return new TextDecoder().decode(await readFile(path));
  } catch (error) {
    throw new OptionError(option, `cannot be read: ${getErrorMessage(error)}`);
  }
}

/**
 * Loads a package that only this option needs, and that aoicast does not install. The name is a variable so
 * that bundlers leave it alone. `packages` are all that the option needs.
 */
export async function importOptionalPackage<T>(option: string, name: string, packages = name): Promise<T> {
  try {
    return (await import(name)) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new OptionError(option, `needs more installed beside aoicast. Run: npm install ${packages}`);
  }
}
