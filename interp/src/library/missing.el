;;; missing.el --- the primitives that every Emacs has, and spoor lacks  -*- lexical-binding: t -*-

;; Were they unbound, the byte-compiler and linters would warn of each use.  Those of an optional feature stay
;; unbound, since programs ask for it with `fboundp'.

(defconst internal--missing-primitives
  '((make-network-process 0 many) (network-interface-info 1 1) (network-interface-list 0 2)
    (network-lookup-address-info 1 3)
    (set-network-process-option 3 4))
  "Each (NAME LEAST MOST) is a primitive that only signals `void-function', with its arity.")

(dolist (entry internal--missing-primitives)
  (let* ((least (nth 1 entry))
         (is-variadic (eq (nth 2 entry) 'many))
         (most (if is-variadic least (nth 2 entry))))
    ;; The byte-compiler reads the arity of compiled code only.  This calls the first constant on the other two.
    (fset (car entry)
          (make-byte-code (logior least (if is-variadic 128 0) (ash most 8)) "\300\301\302\"\207"
                          (vector 'signal 'void-function (list (car entry))) (+ most 4)))))
