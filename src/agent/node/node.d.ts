// What memmon.js uses of Node.js, whose own declarations Debian's packages do not always have.
declare const require: { (name: string): any; main: unknown };
declare const module: unknown;
declare const global: object;
declare const process: any;
declare const Buffer: any;
declare const __filename: string;
declare module '*';
