/** Serves the game's directory: nothing whose name starts with a dot, and nothing outside it, even by a link. */
import { existsSync } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isAbsolute, join, relative, sep } from 'node:path';
import serveStatic from 'serve-static';
import { OptionError } from '../option-error.ts';
import type { Telemetry } from '../telemetry.ts';
import { getRequestPath } from './mount.ts';

/** `fallThrough` is called if no file was sent. */
export type SendFile = (
  request: IncomingMessage,
  response: ServerResponse,
  fallThrough: (error?: { status?: number }) => void,
) => Promise<void>;

export async function openStaticFiles(directory: string, telemetry: Telemetry): Promise<SendFile> {
  if (!(await stat(directory).catch(() => undefined))?.isDirectory()) {
    throw new OptionError('staticDir', `must be a directory, but ${JSON.stringify(directory)} is not one`);
  }
  const send = serveStatic(directory, { dotfiles: 'ignore' });

  return async (request, response, fallThrough) => {
    // serve-static would cut the path there, and so send another file than the one checked.
    if (request.url?.includes('#')) return fallThrough();
    const file = await resolveUrlPath(directory, getRequestPath(request)).catch(() => undefined);
    if (file === undefined) return fallThrough();
    if (isPublic(file)) return void send(request, response, fallThrough);
    telemetry.warnOnce(
      'not serving a link that leads out of the static directory, or to a hidden file in it',
    );
    fallThrough();
  };
}

/** Throws if anyone could download this private file. */
export async function checkNotServed(directory: string | undefined, file: string): Promise<void> {
  if (!directory || !existsSync(directory) || !existsSync(file)) return;
  if (isPublic(relative(directory, file)) || isPublic(await getRealRelativePath(directory, file))) {
    throw new OptionError(
      'staticDir',
      `would publish the private key ${file}. Keep it outside that directory`,
    );
  }
}

/** The real path of a URL's file, relative to `directory`. Rejects if it does not exist. */
async function resolveUrlPath(directory: string, urlPath: string): Promise<string | undefined> {
  const file = join(directory, decodeURIComponent(urlPath), urlPath.endsWith('/') ? 'index.html' : '');
  return isPublic(relative(directory, file)) ? getRealRelativePath(directory, file) : undefined;
}

/** The directory may itself be a link, which each deployment points at a new release. */
async function getRealRelativePath(directory: string, file: string): Promise<string> {
  return relative(await realpath(directory), await realpath(file));
}

/** ".." starts with a dot too. */
function isPublic(relativePath: string): boolean {
  return !isAbsolute(relativePath) && !relativePath.split(sep).some((name) => name.startsWith('.'));
}
