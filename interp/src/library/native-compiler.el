;;; native-compiler.el --- the native compiler's variables and commands, without native code  -*- lexical-binding: t -*-

;; Build rules and init files use these without asking `native-comp-available-p'.  The commands do all that
;; Emacs's do until they would make machine code: they byte-compile, warn, fail, and write a `.elc' file.

(defvar native-comp-eln-load-path
  (list "~/.emacs.d/eln-cache/"
        (expand-file-name (concat "../../../../lib/emacs/" emacs-version "/native-lisp/") data-directory))
  "The folders in which Emacs keeps native code.  spoor neither reads nor writes any.")
(defvar comp-abi-hash "00000000" "What tells the native code of one build of Emacs from that of another.")
(defvar comp-native-version-dir (concat emacs-version "-" comp-abi-hash) "The folder for this build's native code.")

;; An Emacs that cannot find its compiler sets these two to nil.
(defvar native-comp-jit-compilation nil "Whether to make native code for each `.elc' file that is loaded.")
(defvar native-comp-enable-subr-trampolines nil "Whether to make native code for each primitive that is redefined.")
(mapc (lambda (variable) (eval `(defvar ,variable nil) t))
      '(comp-ctxt comp-file-preloaded-p comp-sanitizer-active comp-subr-list))
(mapc (lambda (entry) (eval `(defvar ,(car entry) (make-hash-table :test ',(cdr entry) :size 0)) t))
      '((comp--no-native-compile . equal) (comp-deferred-pending-h . eq) (comp-eln-to-el-h . equal)
        (comp-installed-trampolines-h . eql) (comp-loaded-comp-units-h . equal) (comp-no-native-file-h . equal)
        (comp-subr-arities-h . equal)))

(defun comp-el-to-eln-rel-filename (filename)
  "Return the name, without a folder, that the native code for the source FILENAME would have."
  (let ((file (file-truename (expand-file-name filename))))
    (unless (file-exists-p file)
      (signal 'file-missing (list file)))
    (let* ((source (if (string-suffix-p ".gz" file) (substring file 0 -3) file))
           (path (if (string-prefix-p lisp-directory source)
                     (concat "//" (substring source (length lisp-directory)))
                   source))
           (contents (with-temp-buffer
                       (set-buffer-multibyte nil)
                       (insert-file-contents-literally file)
                       (unless (equal source file) (zlib-decompress-region (point-min) (point-max)))
                       (md5 (current-buffer)))))
      (format "%s-%.8s-%.8s.eln" (file-name-nondirectory (substring source 0 -3)) (md5 path nil nil 'utf-8) contents))))

(defun comp-el-to-eln-filename (filename &optional base-dir)
  "Return the file that the native code for the source FILENAME would be in, below BASE-DIR."
  (let ((base (or base-dir
                  (seq-find (lambda (folder) (or (not (file-exists-p folder)) (file-writable-p folder)))
                            native-comp-eln-load-path)
                  (error "Cannot find suitable directory for output in `native-comp-eln-load-path'."))))
    (expand-file-name (comp-el-to-eln-rel-filename filename)
                      (expand-file-name comp-native-version-dir (expand-file-name base invocation-directory)))))

(defun comp-libgccjit-version ()
  "Return nil, since there is no libgccjit."
  nil)

(defun native-elisp-load (filename &optional _late-load)
  "Signal that the native code in FILENAME cannot be loaded."
  (error "Cannot load %s: spoor runs no `.eln' files" filename))

(defun internal--compile-without-native-code (function-or-file &optional _with-late-load _output)
  "Stand in for `comp--native-compile'.  Return the byte-compiled function, or nil for a file."
  (defvar byte-compile-debug)
  (defvar byte-native-compiling)
  (defvar byte-native-qualities)
  (defvar byte-to-native-lambdas-h)
  (defvar byte-to-native-plist-environment)
  (defvar byte-to-native-top-level-forms)
  (unless (or (stringp function-or-file) (functionp function-or-file))
    (signal 'native-compiler-error (list "Not a function symbol or file" function-or-file)))
  (let ((byte-compile-debug t))
    (condition-case error
        (if (not (stringp function-or-file))
            (byte-compile function-or-file)
          ;; With these, the byte-compiler leaves the `.elc' file to the command, which may not want one.
          (let ((byte-native-compiling t)
                (byte-native-qualities nil)
                (byte-to-native-lambdas-h (make-hash-table :test #'eq))
                (byte-to-native-plist-environment nil)
                (byte-to-native-top-level-forms nil))
            (byte-compile-file function-or-file)
            nil))
      (error (signal (car error) (cons function-or-file (if (consp (cdr error)) (cdr error) (list (cdr error)))))))))

;; The library defines these when it is asked for one of the commands, and gets the stand-in instead.
(dolist (entry '((comp--native-compile . internal--compile-without-native-code) (comp-ensure-native-compiler . ignore)
                 (comp-trampoline-compile . ignore) (native--compile-async . ignore)))
  (put (car entry) 'defalias-fset-function (lambda (name _definition) (fset name (cdr entry)))))
