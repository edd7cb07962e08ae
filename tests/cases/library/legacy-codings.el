;;; CCL, emacs-mule, translation tables and double-byte characters  -*- lexical-binding: t -*-

(require 'ccl)

(defmacro show (&rest forms)
  `(progn ,@(mapcar (lambda (form) `(progn (prin1 (condition-case error ,form (error error))) (terpri))) forms)))

(define-ccl-program successor '(1 ((loop (read r0) (if (r0 == ?z) (write "az") (write (r0 + 1))) (repeat))) (write ?.)))
(define-ccl-program predecessor '(1 ((read r0) (loop (r0 -= 1) (write-read-repeat r0)))))
(define-ccl-program arithmetic '(0 ((r1 = (r0 * 7)) (r2 = (r1 // 4)) (branch r7 (r3 = 10) (r3 = 11) (r3 = 12)))))
(define-coding-system 'shifted "" :coding-type 'ccl :mnemonic ?s :charset-list '(ascii)
  :ccl-decoder 'predecessor :ccl-encoder 'successor)
(define-coding-system 'swapped "" :coding-type 'utf-8 :mnemonic ?s :charset-list '(unicode)
  :decode-translation-table (make-translation-table-from-alist '((?é . ?e) ([?à ?b] . [?x ?y ?z])))
  :encode-translation-table (make-translation-table '((?ü . ?u))))

(show (ccl-execute-on-string 'successor (make-vector 9 nil) "abz")
      (let ((registers (vector 3 0 0 0 0 0 0 0))) (ccl-execute 'arithmetic registers) registers)
      (mapcar #'ccl-program-p '(successor car))
      (ccl-execute 'car (make-vector 8 0))
      (substring-no-properties (decode-coding-string "bcd" 'shifted-unix))
      (encode-coding-string "abc" 'shifted-unix)
      (decode-coding-string "\303\251\303\240b\303\240" 'swapped)
      (encode-coding-string "ü" 'swapped)
      (append (encode-coding-string "aéあ" 'emacs-mule) nil)
      (substring-no-properties (decode-coding-string "a\201\351\222\244\242" 'emacs-mule))
      (list (decode-sjis-char #x82a0) (encode-sjis-char ?あ) (encode-big5-char (decode-big5-char #xa440)))
      (decode-big5-char #xa4a4)
      (decode-sjis-char #x8220)
      (get-unused-iso-final-char 3 96)
      (detect-coding-string "\303\200\300\301\n" t))

;; Where several charsets have a character, its `charset' property chooses.
(print (list (encode-coding-string "Χ中x" 'hz)
             (encode-coding-string (concat "中\n" (propertize "中a中" 'charset 'chinese-gb2312) "中") 'iso-2022-7bit-dos)
             (encode-coding-string (propertize "中" 'charset 'chinese-gb2312) 'iso-2022-jp)))

(print (list (encode-coding-string "é" 'utf-7) (get-buffer " *temp*")))
