/** Flags that several commands share, and parsers for their values. Each flag has an environment variable. */
import { DEFAULT_PORT, LOOPBACK } from '@aoicast/signaling-server';
import { InvalidArgumentError, Option } from 'commander';

/** `--max-worlds <n>` is also read from `AOICAST_MAX_WORLDS`. */
export function createFlag(usage: string, description: string): Option {
  const option = new Option(usage, description);
  return option.env(`AOICAST_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

export function createIntegerParser(min: number, max = 2 ** 31 - 1): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text.trim()) ? Number(text) : NaN;
    if (value >= min && value <= max) return value;
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export const MAX_LENGTH = 1e9;

export function createRangeParser(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (value >= min && value <= max) return value;
    throw new InvalidArgumentError(`Give a number from ${min} to ${max}.`);
  };
}

export const parseLength = createRangeParser(1e-6, MAX_LENGTH);

export function parseWorldSize(text: string): { width: number; height: number } {
  const [width, height, ...extraParts] = text.split(/[x×]/i);
  if (!width || !height || extraParts.length > 0)
    throw new InvalidArgumentError('Give a size such as 800x600.');
  return { width: parseLength(width), height: parseLength(height) };
}

export const parsePort = createIntegerParser(0, 65535);

/** For a flag that may be repeated, or hold several values between commas. */
export function parseCommaList(text: string, previous: string[] = []): string[] {
  return [...previous, ...text.split(',').map((item) => item.trim())];
}

export function createPortFlag(): Option {
  return createFlag('--port <n>', 'port to listen on; 0 takes any free one')
    .argParser(parsePort)
    .default(DEFAULT_PORT);
}

export function createServerFlag(): Option {
  return createFlag('--server <url>', 'the signaling server').default(`http://localhost:${DEFAULT_PORT}`);
}

/** Not read from `AOICAST_WORLD`, which holds the server's pins and may be in the same environment. */
export function createWorldFlag(description: string): Option {
  return createFlag('--world <name>', description).env('AOICAST_GAME_WORLD');
}

export function createTokenFlag(): Option {
  return createFlag('--token <token>', 'for a server that asks for admission');
}

export function createHostFlag(): Option {
  return createFlag('--host <address>', 'address to listen on; 0.0.0.0 lets other machines in').default(
    LOOPBACK,
  );
}
